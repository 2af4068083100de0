"""Fits with a ridge or with no penalty."""
