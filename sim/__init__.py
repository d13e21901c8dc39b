"""Flies missions closed-loop in a physics engine, and judges what happens."""
