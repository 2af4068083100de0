"""The only Numba: arrays in, arrays out. `formulas` is plain NumPy and compiles nothing."""
