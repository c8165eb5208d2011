"""glmlr as a scikit-learn classifier."""

from collections.abc import Callable, Collection
from typing import Any, Self

import numpy as np
import pandas as pd

from glmlr import api
from glmlr.core.arrays import Array
from glmlr.core.parts import LocalParts
from glmlr.data.columns import as_level
from glmlr.data.sources import read
from glmlr.data.table import Table
from glmlr.errors import InputError, listing
from glmlr.fitting.options import Firth, Ridge, Shrinkage
from glmlr.fitting.outcome import same_class
from glmlr.fitting.sample import gaps
from glmlr.formula.tokens import tokens_of
from glmlr.inference.scorer import Scores

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        _check_sample_weight,
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise ImportError(
        "glmlr.sklearn needs scikit-learn 1.6 or later. Install the extra: "
        "pip install 'glmlr[sklearn]'"
    ) from error

# Too weak to matter on most data, but it keeps every fold's estimate finite and unique.
_DEFAULT_PENALTY = Ridge(1e-4)
_WEIGHT = "(sample_weight)"
# scikit-learn's metrics refuse infinite scores. At these log-odds, p is exactly 0 or 1.
_CERTAIN = 1e3
# A slab of this many numbers is transposed within the processor's cache.
_SLAB_ENTRIES, _SLABS_IN_TASK = 32_000, 32


class LogisticClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression for two classes or many, for pipelines and searches.

    Parameters
    ----------
    formula : str, optional
        The terms, such as ``"bs(age, df=4) + C(race)"``, on the columns of X, which may then hold
        text. An array's columns are x0, x1 and so on. A name and ``~`` may come first: y is then
        known by that name. By default each column is one numeric term.
    penalty : Ridge, Lasso, ElasticNet, Firth, None or "default"
        "default" is ``Ridge(1e-4)``, and None is plain maximum likelihood.

    Attributes
    ----------
    classes_ : array
        The labels that have weight, sorted.
    coef_, intercept_ : array
        A row for each class, or one row if there are two, on the columns of the design.
    model_ : glmlr.Model
        The fit, for odds ratios, explanations and reports.

    Examples
    --------
    >>> data = pd.read_csv("data/birthwt.csv")
    >>> classifier = LogisticClassifier("age + smoke + C(race)").fit(data, data["low"])
    >>> classifier.predict_proba(data[:1]).round(2).tolist()
    [[0.66, 0.34]]
    """

    def __init__(
        self, formula: str | None = None, penalty: Shrinkage | Firth | str | None = "default"
    ) -> None:
        self.formula = formula
        self.penalty = penalty

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole weights act as repeated rows, and fractional ones as sampling weights."""
        frame = self._frame(X, y=y, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(frame, y)
        penalty = _DEFAULT_PENALTY if self.penalty == "default" else self.penalty
        options: dict[str, Any] = {"penalty": penalty}
        weight = None
        if sample_weight is not None:
            weight = _check_sample_weight(sample_weight, y, ensure_non_negative=True)
            whole = (weight == np.rint(weight)).all()
            frame[_WEIGHT], options["weights" if whole else "sampling_weights"] = weight, _WEIGHT
        classes, labels = _classes(y, weight)
        if len(classes) == 2:
            options["event"] = labels.categories[1]
        else:
            options["family"] = "multinomial"
        outcome, formula = _with_outcome(self.formula, frame.columns)
        frame[outcome] = labels
        model = api.fit(formula, frame, **options)
        _refuse_missing(model._fit.census.missing)
        self.model_, self.classes_ = model, classes
        return self

    @property
    def coef_(self) -> Array:
        return self._coefficients()[:, self.model_._fit.design.formula.intercept :]

    @property
    def intercept_(self) -> Array:
        fit = self.model_._fit
        fitted = self._coefficients()[:, : fit.design.formula.intercept].sum(axis=1)
        return fitted + fit.estimate.intercept_shift

    def _coefficients(self) -> Array:
        """Zero for an aliased column, and for the reference class of an unpenalized fit."""
        fit = self.model_._fit
        theta = np.where(fit.aliased, 0.0, fit.coefficients)
        return np.insert(theta, 0, 0.0, axis=0) if fit.multinomial and not fit.shrunken else theta

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest of `classes_`. Of two, the second where its probability is 0.5 or more."""
        scores = self.decision_function(X)
        return self.classes_.take(scores >= 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        return self._by_class(X, lambda scores: scores.probabilities).T

    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second of two classes, or else each class's score."""
        scores = self._by_class(X, Scores.by_class)
        scores = scores[1] - scores[0] if len(scores) == 2 else scores.T
        return np.nan_to_num(scores, copy=False, posinf=_CERTAIN, neginf=-_CERTAIN)

    def _by_class(self, X: Any, measure: Callable[[Scores], Array]) -> Array:
        """Classes × rows."""
        check_is_fitted(self)
        scorer = self.model_._scorer
        table = Table.from_frame(self._frame(X, reset=False), scorer.needs)
        _refuse_missing(gaps(table, scorer.needs))
        parts = LocalParts(table.split(scorer.layout.block_rows))
        return np.hstack(list(parts.each(lambda part: measure(scorer.score(part)))))

    def _frame(self, X: Any, **checks: Any) -> pd.DataFrame:
        """X under the names of the columns fitted. Only a formula can make use of text."""
        if self.formula is not None and hasattr(X, "columns"):
            frame = read(X, [], everything=True)
            validate_data(self, frame, skip_check_array=True, **checks)
        else:
            checked = validate_data(self, X, dtype=[np.float64, np.float32], **checks)
            frame = pd.DataFrame(_by_column(checked[0] if "y" in checks else checked).T, copy=False)
        numbered = (f"x{place}" for place in range(self.n_features_in_))
        return frame.set_axis(list(getattr(self, "feature_names_in_", numbered)), axis="columns")


def _refuse_missing(columns: Collection[str]) -> None:
    if columns:
        raise InputError(
            f"X has missing values in {listing(columns)}. Fill them in, as a SimpleImputer does."
        )


def _by_column(X: Array) -> Array:
    """A copy of X, transposed so that each column is contiguous."""
    columns, step = np.empty(X.shape[::-1]), 1 + _SLAB_ENTRIES // X.shape[1]

    def copy(starts: range) -> None:
        for start in starts:
            columns[:, start : start + step] = X[start : start + step].T

    starts = range(0, len(X), step)
    tasks = [starts[at : at + _SLABS_IN_TASK] for at in range(0, len(starts), _SLABS_IN_TASK)]
    LocalParts(tasks).sum(copy)
    return columns


def _with_outcome(formula: str | None, columns: pd.Index) -> tuple[str, str]:
    """The name that y takes, and the whole formula."""
    formula = "." if formula is None else formula
    tokens = tokens_of(formula)
    words = [token.text for token in tokens]
    if words[1:2] == ["~"] and tokens[0].kind == "name":
        return words[0].strip("`"), formula
    depths = np.cumsum([(word in ("(", "[")) - (word in (")", "]")) for word in words])
    if any(word == "~" and not depth for word, depth in zip(words[1:], depths[1:], strict=True)):
        raise InputError(
            f"the outcome is y, so only a name for it can be left of '~': {formula!r}."
        )
    name = "y"
    while name in columns:
        name += "_"
    return name, f"{name} ~ {formula.strip().removeprefix('~').strip()}"


def _classes(y: np.ndarray, weight: Array | None) -> tuple[np.ndarray, pd.Categorical]:
    """The labels that have weight, and y as a column in which no two of them are merged."""
    codes, labels = pd.factorize(y)
    check_classification_targets(labels)
    order = np.argsort(labels)
    classes = labels[order if weight is None else order[np.bincount(codes, weight)[order] > 0]]
    if len(classes) < 2:
        raise InputError(
            f"y needs two classes or more, but has {len(classes)} class with non-zero weight."
        )
    levels = [as_level(label) for label in classes]
    if len(levels) == 2 and same_class(*levels):  # "Yes" and "yes" are two classes here
        levels = [repr(level) for level in levels]
    # A row of a class with no weight is not fitted, so any class will do for it.
    places = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
    return classes, pd.Categorical.from_codes(places.take(codes), levels)
