"""Simulated scenes with their ground truth. Each kind of scene is one module here."""
