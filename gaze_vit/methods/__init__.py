"""One module a method: how a recipe's settings become a model and its trainer."""
