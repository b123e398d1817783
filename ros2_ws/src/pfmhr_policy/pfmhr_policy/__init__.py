"""The policy node and the motion streamer of pfmhr."""
