"""Writes the links of `geometry` as a USD stage with PhysX's schemas."""
