"""The onboard service: the control loop, and the processes that it never waits for."""
