"""The link to a real G1 on Unitree's DDS protocol, its gate, and an emulated G1 to prove them against."""
