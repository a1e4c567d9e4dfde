"""What a newcomer meets first: the demo and `init`, beside their data."""
