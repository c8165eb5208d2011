"""Transforms that learn from the training rows and treat new rows alike."""

from collections.abc import Mapping

from glmlr.formula.bases import scaling
from glmlr.formula.bases.basis import Basis, State

__all__ = ["BASES", "Basis", "State"]

BASES: Mapping[str, Basis] = {
    basis.name: basis
    for basis in (
        Basis("center", scaling.learn_center, scaling.expand_scaled),
        Basis("standardize", scaling.learn_standardize, scaling.expand_scaled),
    )
}
