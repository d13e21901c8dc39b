"""What each kind of mission step adds to the optimisation problem."""
