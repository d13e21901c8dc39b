"""Plans whole-body trajectories: missions, costs, the solver and the safety check."""
