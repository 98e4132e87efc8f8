"""How well xb.prove does: against two other solvers, on welfare, and as a search."""
