"""The options of `fit`, which are declared once for Python and the command line."""
