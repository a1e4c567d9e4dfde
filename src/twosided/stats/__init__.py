"""Pure formulas on numbers."""
