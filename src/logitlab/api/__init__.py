"""The Python interface: `fit`, `Model` and `load`."""
