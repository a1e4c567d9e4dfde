"""Keys, sealing, and what git holds."""
