"""`make bench`: midge beside its peers, from one run."""
