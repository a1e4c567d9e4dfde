"""The test cases: loading, checking, sealing and editing them, and who may read them."""
