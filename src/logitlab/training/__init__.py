"""From a dataset to coefficients: conditioning, the search over candidates and the final fit."""
