"""A `Fit` as versioned JSON that holds no rows and no code."""

from glmlr.storage.file import read_fit, write_fit

__all__ = ["read_fit", "write_fit"]
