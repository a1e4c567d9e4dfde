"""Finding the project, resolving its settings and guarding its files."""
