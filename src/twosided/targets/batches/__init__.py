"""The providers' batch APIs. What is in a batch, and what became of it, is the run's business."""
