"""Recipes: a method and its flags, in a small YAML file. The named ones lie here."""
