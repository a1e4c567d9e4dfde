"""A module for each way of reaching a model. It translates, and leaves retries and pacing to others."""
