"""The same model in statsmodels, steered round the places where its defaults go wrong."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from statsmodels.discrete.discrete_model import MNLogit
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.stats.sandwich_covariance import cov_cluster, cov_white_simple

from glmlr.core.arrays import Array
from glmlr.crosscheck.dense import Dense

# Its coordinate descent builds a model for every coordinate, so wide fits get fewer sweeps.
_COORDINATE_STEPS, _LEAST_SWEEPS = 3_000, 50


def fit_unpenalized(dense: Dense, covariance: str) -> tuple[Array, Array | None]:
    """Coefficient vectors × columns, and their covariance if statsmodels can give it."""
    if dense.coding.shape[1] == 1:
        model = _glm(dense)
        params = model.fit(atol=1e-11, rtol=1e-14).params
    else:  # its reference is the first class
        order = np.argsort(dense.coding.any(axis=1), kind="stable")
        model = MNLogit(dense.shares[:, order].argmax(axis=1), dense.z)
        params = model.fit(method="newton", tol=1e-10, maxiter=60, disp=False).params.ravel("F")
    return params.reshape(-1, dense.z.shape[1]), _covariance(dense, model, params, covariance)


def _glm(dense: Dense) -> Any:
    weights = {"freq_weights": dense.frequency, "var_weights": dense.size}
    return GLM(dense.shares[:, 1], dense.z, Binomial(), offset=dense.offset, **weights)


def _covariance(dense: Dense, model: Any, params: Array, kind: str) -> Array | None:
    """statsmodels' scores, Hessian and sandwich, with R's small-sample factors.

    Its own HC1 and HC3 are HC0 under other names, and its cluster factor is Stata's.
    """
    # GLM's observed Hessian goes wrong once a probability is clipped. The expected one equals it.
    expected = {"observed": False} if isinstance(model, GLM) else {}
    bread = np.linalg.pinv(-model.hessian(params, **expected), hermitian=True)
    if kind == "model":
        return bread
    scores, units = model.score_obs(params), dense.frequency.sum()
    if dense.clusters is not None:
        present, groups = np.unique(dense.clusters, return_inverse=True)
        return cov_cluster((scores, bread), groups, False) * len(present) / (len(present) - 1)
    if kind == "HC3":
        if isinstance(model, MNLogit):
            return None
        scores = scores / (1 - _leverage(dense, params) / dense.frequency)[:, None]
    spent = {"HC1": len(params), "sampling": 1}.get(kind, 0)
    per_unit = scores / np.sqrt(dense.frequency)[:, None]
    return cov_white_simple((per_unit, bread), False) * units / (units - spent)


def _leverage(dense: Dense, b: Array) -> Array:
    log_odds = dense.z @ b + dense.offset
    root_weight = np.sqrt(dense.weight * expit(log_odds) * expit(-log_odds))
    return (np.linalg.qr(dense.z * root_weight[:, None])[0] ** 2).sum(axis=1)


def firth_equivalent(dense: Dense, b: Array) -> Dense:
    """The data whose ordinary fit is b, if b is Firth's: each row gains h/2 of either outcome."""
    half = _leverage(dense, b[0])[:, None] / 2
    counts = dense.weight[:, None] * dense.shares + half
    size = counts.sum(axis=1)
    return replace(dense, shares=counts / size[:, None], size=size, frequency=np.ones(len(size)))


def fit_penalized(dense: Dense) -> Array:
    """statsmodels divides the loss by rows, not by weight, and halves the ridge term."""
    strength = dense.lasso + 2 * dense.ridge
    alpha, mix = strength * dense.weight.mean(), dense.lasso.sum() / strength.sum()
    if not dense.ridge.any():
        method = {"method": "l1_slsqp", "acc": 1e-14}
    else:
        method = {"maxiter": max(_COORDINATE_STEPS // len(alpha), _LEAST_SWEEPS)}
    return np.asarray(_glm(dense).fit_regularized(alpha=alpha, L1_wt=mix, **method).params)[None]
