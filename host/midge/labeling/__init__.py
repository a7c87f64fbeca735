"""The labeling filter on the host."""
