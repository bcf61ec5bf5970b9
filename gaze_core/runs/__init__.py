"""A training's folder, and the record of the images that a model has seen. Neither needs PyTorch."""
