"""The data folder: its tables and images, and the tensors made from them."""
