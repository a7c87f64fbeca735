"""Everything on the host's side of a board: finding it, flashing it, talking to it and standing in for it."""
