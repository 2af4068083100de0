"""What a fitted model is: its record, its predictions and its file."""
