"""Seeded trials of the controller in MuJoCo, and the rule that turns them into a verdict."""
