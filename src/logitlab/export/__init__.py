"""A model as a program in another language: SQL, ONNX or plain Python."""
