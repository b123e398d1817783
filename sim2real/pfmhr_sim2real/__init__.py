"""Between training and the robot: the simulated G1, validation and its report."""
