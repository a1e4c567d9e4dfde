"""The SQLite store and the files that carry runs between machines."""
