"""Intruder monitoring from a moving event camera (Rodríguez-Gómez et al., ICRA 2020); see docs/intruders.md."""
