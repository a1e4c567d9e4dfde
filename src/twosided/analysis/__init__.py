"""Pure analysis of runs: scorecard, gate, history and agreement."""
