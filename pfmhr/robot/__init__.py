"""The Unitree G1 with 29 joints: its figures, the models generated from them, and its kinematics."""
