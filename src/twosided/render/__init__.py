"""The pieces that every view shares."""
