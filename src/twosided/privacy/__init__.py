"""Keys, sealing and leak matching."""
