"""What a user must be told about a fit: raised as warnings, and repeated in every summary."""

import numpy as np

from glmlr.core.arrays import Mask
from glmlr.errors import ConvergenceWarning, GlmlrWarning, SeparationWarning, listing
from glmlr.fitting.fit import Fit
from glmlr.fitting.options import GradientDescent

# With fewer clusters, the sandwich runs small even on G − 1 degrees of freedom.
_FEW_CLUSTERS = 30


def notices(fit: Fit) -> list[GlmlrWarning]:
    found: list[GlmlrWarning] = []
    if fit.estimate.separation is not None:
        found.append(SeparationWarning(_separation(fit)))
    if not fit.estimate.converged:
        descent = isinstance(fit.options.solver, GradientDescent)
        way_out = "Raise max_iter or the rate, or use Newton()." if descent else "Try Ridge()."
        found.append(
            ConvergenceWarning(
                f"The solver stopped after {len(fit.estimate.history) - 1:,} steps, short of the "
                f"optimum, so these are not the best-fitting coefficients. {way_out}"
            )
        )
    if fit.estimate.aliases is not None:
        found.append(
            GlmlrWarning(
                f"No coefficient can be estimated for {listing(column_names(fit, fit.aliased))}: "
                "each is constant or a combination of earlier columns, and was left out."
            )
        )
    clusters = fit.census.n_clusters
    if clusters is not None and clusters < _FEW_CLUSTERS and not fit.shrunken:
        found.append(
            GlmlrWarning(
                f"There are only {clusters} clusters of {fit.options.cluster!r}. With fewer than "
                f"{_FEW_CLUSTERS}, cluster-robust limits tend to be too narrow."
            )
        )
    return found


def column_names(fit: Fit, chosen: Mask) -> list[str]:
    return [fit.design.columns[column] for column in np.flatnonzero(chosen)]


def _separation(fit: Fit) -> str:
    infinite, design = np.logical_or.reduce(fit.infinite), fit.design
    variables = dict.fromkeys(
        variable
        for piece in design.pieces
        if infinite[piece.start : piece.start + piece.width].any()
        for name in piece.factors
        for variable in design.factors[name].expression.variables
    )
    complete = fit.estimate.loss == 0
    remedy = "Ridge()" if fit.multinomial else "Firth()"
    return (
        f"{'Complete' if complete else 'Quasi-complete'} separation by {listing(variables)}: the "
        f"outcome is predicted perfectly in {'every row' if complete else 'some rows'}, so there "
        f"is no finite estimate for {listing(column_names(fit, infinite))}. "
        f"{'' if infinite.all() else 'The other coefficients have their limit values. '}"
        f"For finite estimates, use penalty={remedy}."
    )
