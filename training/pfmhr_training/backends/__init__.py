"""Simulators for the task. Each is a thin adapter: it steps physics and reports the state."""
