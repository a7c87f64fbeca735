"""File formats. Each module has `open_file(path, hints)`, and a line in `midge.sources.FORMATS`."""
