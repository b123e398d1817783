"""A G1 in MuJoCo that reports only what the real one does."""
