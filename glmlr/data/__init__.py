"""Files and frames in, clean columns out."""
