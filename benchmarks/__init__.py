"""`make bench`: whole processes of an installed copy, measured as ratios within one run."""
