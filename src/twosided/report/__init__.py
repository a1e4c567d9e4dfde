"""The report for a safety review, as one self-contained HTML file."""
