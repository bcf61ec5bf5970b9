"""A saved model on new images: its probabilities and its scores."""
