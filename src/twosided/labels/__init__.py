"""People's labels: giving them, moving them, and checking a scorer against them."""
