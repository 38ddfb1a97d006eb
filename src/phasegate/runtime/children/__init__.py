"""Trees of runs: which children a run has, which of them may work, and when they are joined."""
