"""Motion clips: reading them, and turning them into references at the control rate."""
