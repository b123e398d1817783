"""Training with torch: the pose prior."""
