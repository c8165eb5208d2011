"""A second opinion: the same model fitted by statsmodels, and a verdict on any difference."""

from glmlr.crosscheck.opinion import Crosscheck, crosscheck

__all__ = ["Crosscheck", "crosscheck"]
