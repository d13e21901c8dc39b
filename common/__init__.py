"""What every package shares: the vehicle, frames, settings files and the kernel decorator."""
