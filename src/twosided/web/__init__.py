"""The server on loopback, and its pages."""
