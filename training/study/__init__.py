"""Experiments that ask why the method works, each set beside what its paper found."""
