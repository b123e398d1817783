"""rsl_rl's PPO, and what our recipe puts around it."""
