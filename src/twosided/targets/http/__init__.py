"""Sending requests over HTTP, for every provider that needs it."""
