"""Fits with a lasso, an elastic net or a group lasso."""
