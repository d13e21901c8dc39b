"""Installs Osprey on a vehicle, changes its models safely, and fetches its logs."""
