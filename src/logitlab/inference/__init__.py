"""What an unpenalised fit can say about its own uncertainty, and what it cannot."""
