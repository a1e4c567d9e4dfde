"""From rows to rates: the scorecard, and its calibration against a sample of labels."""
