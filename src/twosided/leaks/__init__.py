"""Looking for a corpus's text where it should not be."""
