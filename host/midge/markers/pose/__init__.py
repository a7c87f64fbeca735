"""The pose of rigid bodies from the tracker's rows: `trails` brings LEDs to one instant, and `pnp` fits a body."""
