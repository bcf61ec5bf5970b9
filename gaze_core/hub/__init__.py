"""Models and data sets on the Hugging Face Hub, with nothing private among them."""
