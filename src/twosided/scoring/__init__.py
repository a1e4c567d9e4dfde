"""Provider signals, then rules, then the classifier, then an optional judge."""
