"""Pictures of a model, on Matplotlib. `logitlab.plot` is their public face."""
