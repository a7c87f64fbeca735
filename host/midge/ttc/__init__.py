"""Optic flow and time to contact on the host. The chain itself is in `midge_core`."""
