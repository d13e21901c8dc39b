"""`flight timing`: the real service flying a simple model, with its planner flat out."""
