"""The monitor that scores the G1's pose transitions with pfmhr's pose prior."""
