"""Grids of training runs, and what they add up to."""
