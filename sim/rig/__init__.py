"""The rig: the unmodified flight service against MuJoCo, through its real wires."""
