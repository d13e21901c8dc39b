"""The state of the vehicle, from motion capture and the IMU."""
