"""Tables and their columns: what kind each is, and how it is encoded as numbers or codes."""
