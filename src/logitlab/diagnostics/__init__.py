"""Checks of a finished fit: separation, aliased columns, leaks and shifts in the data."""
