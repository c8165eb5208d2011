"""Ridge with more columns than rows, as ridge with as many columns as rows.

Scale the penalized columns to share one penalty, and factor their transpose as QR. A part of β
outside the span of Q changes no log-odds and only adds to the penalty, so β = Qγ. Then Xβ = Rᵀγ
and ‖β‖ = ‖γ‖, which is the same problem in γ.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from glmlr.core.arrays import Array
from glmlr.core.block import Block
from glmlr.core.curvature import WIDE
from glmlr.core.objective import LogLoss
from glmlr.core.parts import LocalParts
from glmlr.core.penalty import Penalized
from glmlr.core.rows import concatenate

# Householder reflections applied at a time.
_PANEL = 64


def in_row_space(penalized: Penalized) -> tuple[Penalized, Callable[[Array], Array]]:
    """A problem no wider than it need be, and the way back from its coefficients."""
    count, own, loss = penalized.count, penalized.unpenalized, penalized.loss
    if penalized.l1.any() or (~own).sum() < WIDE * count:
        return penalized, lambda betas: betas
    rows = concatenate(loss.rows.sum(lambda rows: [rows]))
    columns = loss.basis.T @ rows.x.columns()
    shrunk = np.flatnonzero(~own)
    # Taking the largest first keeps the digits of small columns beside huge ones.
    sizes = np.einsum("jn,jn->j", columns, columns)[shrunk] / penalized.l2[shrunk]
    shrunk = shrunk[np.argsort(-sizes, kind="stable")]
    least = penalized.l2[shrunk].min()
    scales = np.sqrt(least / penalized.l2[shrunk])[:, None]
    reflectors, panels, _ = lapack.dgeqrt(min(_PANEL, count), columns[shrunk] * scales)
    block = Block(np.vstack([columns[own], np.triu(reflectors[:count])]))
    l2 = np.append(np.zeros(own.sum()), np.full(count, least))

    def widen(gammas: Array) -> Array:
        padded = np.zeros((len(shrunk), gammas[..., 0].size), order="F")
        padded[:count] = gammas[..., -count:].reshape(-1, count).T
        spread = lapack.dgemqrt(reflectors, panels, padded)[0] * scales
        betas = np.empty((*gammas.shape[:-1], len(own)))
        betas[..., own] = gammas[..., :-count]
        betas[..., shrunk] = spread.T.reshape(*gammas.shape[:-1], -1)
        return betas

    from scipy.sparse import eye_array

    basis = eye_array(block.width, format="csc")
    narrow = LogLoss(LocalParts([replace(rows, x=block)]), loss.family, basis)
    return Penalized(narrow, np.zeros_like(l2), l2, count), widen
