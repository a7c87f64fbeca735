"""For developers of midge; none of this ships."""
