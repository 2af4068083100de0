"""The terms of a model, which are made from the encoded columns. Each kind has one file."""
