"""Hand targets, positions, optic flow and obstacles to ArduPilot or PX4 over MAVLink. See docs/autopilots.md."""
