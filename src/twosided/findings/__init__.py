"""A weakness in a model, from its discovery to its publication."""
