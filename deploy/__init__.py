"""Installs Osprey on a vehicle, changes its models safely, and fetches its logs.

`cli` runs on the workstation. Over `ssh` it starts `installer` or `onboard` on the vehicle.
"""
