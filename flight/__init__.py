"""The flight tick: supervisor, controller and output limits."""
