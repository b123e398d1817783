"""Launch files for pfmhr, and the MuJoCo simulator node."""
