"""Holding rows out, and choosing by them."""
