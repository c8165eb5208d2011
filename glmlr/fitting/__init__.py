"""A design and options in, a frozen Fit out."""
