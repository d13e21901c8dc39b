"""The delta arm and its gripper."""
