"""The host's side of an LED marker: programming a board, and writing code books."""
