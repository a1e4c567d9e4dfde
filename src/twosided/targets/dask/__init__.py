"""Asking a target on the workers of a Dask cluster."""
