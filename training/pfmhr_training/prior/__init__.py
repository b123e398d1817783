"""Training the pose prior by flow matching."""
