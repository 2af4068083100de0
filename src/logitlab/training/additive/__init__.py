"""Additive models: curves, steps and pairs, whose shrinkage comes from the marginal likelihood."""
