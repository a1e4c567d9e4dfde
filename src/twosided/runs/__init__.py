"""Making runs, scoring them again, loading them and exporting them."""
