"""The controller: state in, command out. It reads no clock and does no I/O."""
