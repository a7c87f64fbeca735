"""Cameras and boards. Each kind has `open_device(address, hints)`, and a line in `midge.sources.DEVICES`."""
