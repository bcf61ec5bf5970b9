"""What every method trains with: the trainer, its arguments and the metrics."""
