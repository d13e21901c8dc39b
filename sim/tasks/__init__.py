"""How each kind of mission step is judged in simulation."""
