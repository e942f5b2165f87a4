"""The contestants in the language model's cases."""
