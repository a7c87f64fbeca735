"""Hand landing targets, positions and optic flow to ArduPilot or PX4 over MAVLink. See docs/autopilots.md."""
