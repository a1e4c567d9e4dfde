"""The release gate and the history of versions. `verdict.py` is the place to start."""
