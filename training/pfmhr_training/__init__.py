"""Training with torch: the pose prior, and tracking policies with PPO."""
