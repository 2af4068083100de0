"""Training a model, the record of it, prediction and the model file."""
