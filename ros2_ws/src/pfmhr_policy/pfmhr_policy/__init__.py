"""The policy node, the motion streamer and the flight recorder of pfmhr."""
