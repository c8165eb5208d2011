"""Terms and learnt factors → the design's columns, in patsy's coding, order and names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import patsy
from patsy.contrasts import code_contrast_matrix
from patsy.redundancy import pick_contrasts_for_term

from glmlr.core.arrays import Array
from glmlr.errors import InputError, suggestion
from glmlr.formula import levels
from glmlr.formula.factors import Factor
from glmlr.formula.limits import MAX_COLUMNS, MAX_POLY_LEVELS
from glmlr.formula.parse import Formula


@dataclass(frozen=True)
class Piece:
    """Adjacent columns: every product of the factors' columns, the first varying fastest."""

    term: str
    factors: tuple[str, ...]
    contrasts: Mapping[str, Array]  # levels × columns, for the categorical factors
    start: int
    width: int


def code(
    formula: Formula, factors: Mapping[str, Factor]
) -> tuple[tuple[Piece, ...], tuple[str, ...]]:
    """The pieces of the design, and the names of its columns."""
    contrasts = {name: _contrast(factor) for name, factor in factors.items() if factor.levels}
    plan, total = [], 0
    for term, used, full in _subterms(formula, contrasts):
        width = prod([_width(factors[n], contrasts.get(n), full.get(n)) for n in used])
        plan.append((term, used, full, total, width))
        total += width
        require_few_columns(total, term)
    coded: dict[tuple[str, bool], patsy.ContrastMatrix] = {}
    pieces, columns = [], []
    for term, used, full, start, width in plan:
        if not full and width == 1:
            pieces.append(Piece(term, used, {}, start, 1))
            columns.append(":".join(used) or term)
            continue
        for name, whole in full.items() - coded.keys():
            known = list(factors[name].levels or ())
            coded[name, whole] = code_contrast_matrix(whole, known, contrasts[name])
        chosen = {name: coded[name, full[name]] for name in used if name in full}
        pieces.append(Piece(term, used, {n: c.matrix for n, c in chosen.items()}, start, width))
        names = [_column_names(factors[name], chosen.get(name)) for name in reversed(used)]
        columns += [":".join(reversed(parts)) for parts in product(*names)]
    if len(set(columns)) < len(columns):
        repeated = pd.Index(columns)[pd.Index(columns).duplicated()][0]
        raise InputError(f"two design columns would be called {repeated!r}. Rename the levels.")
    return tuple(pieces), tuple(columns)


def require_few_columns(count: int, culprit: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"with {culprit} the design has at least {count:,} columns, and the limit is "
            f"{MAX_COLUMNS:,}. Use fewer interactions, levels or basis columns."
        )


def _subterms(
    formula: Formula, categorical: Mapping[str, Any]
) -> Iterator[tuple[str, tuple[str, ...], dict[str, bool]]]:
    """Each piece's term and factors, and whether each categorical one keeps all its levels.

    patsy groups terms by their numeric factors, puts the group with none first, and orders a
    group by degree. Only groups with a categorical factor have any coding to choose.
    """
    groups: dict[frozenset[str], list[tuple[str, ...]]] = {frozenset(): [()] * formula.intercept}
    for expressions in formula.terms:
        term = tuple([expression.name for expression in expressions])
        groups.setdefault(frozenset([n for n in term if n not in categorical]), []).append(term)
    for numeric, terms in groups.items():
        if len(terms) == 1 and len(terms[0]) == len(numeric):
            yield ":".join(terms[0]) or "Intercept", terms[0], {}
            continue
        spanned: set[Any] = set()
        for term in sorted(terms, key=len):
            for full in pick_contrasts_for_term(patsy.Term(term), numeric, spanned):
                used = tuple(name for name in term if name in numeric or name in full)
                yield ":".join(term) or "Intercept", used, full


def _width(factor: Factor, contrast: Any, full: bool | None) -> int:
    if factor.levels is None:
        return factor.width
    return (
        contrast.shape[1] if isinstance(contrast, np.ndarray) else len(factor.levels) - (not full)
    )


def _column_names(factor: Factor, coded: patsy.ContrastMatrix | None) -> list[str]:
    if coded is not None:
        return [factor.name + suffix for suffix in coded.column_suffixes]
    return (
        [f"{factor.name}[{j}]" for j in range(factor.width)] if factor.width > 1 else [factor.name]
    )


def _contrast(factor: Factor) -> Any:
    """The patsy contrast that C() asks for, checked against the levels."""
    expression, count = factor.expression, len(factor.levels or ())
    asked = dict(expression.kwargs).get("contrast") if expression.function == "C" else None
    kind, argument = asked or ("Treatment", None)
    if kind == "custom":
        return _numbers(factor, argument, 2, "a contrast matrix needs a row of numbers")
    if kind == "Poly" and count > MAX_POLY_LEVELS:
        raise InputError(
            f"{factor.name} has {count:,} levels, and the limit for Poly is {MAX_POLY_LEVELS}. "
            "Use poly() on a numeric score."
        )
    if argument is None:
        return getattr(patsy, kind)()
    if kind != "Poly":
        return getattr(patsy, kind)(_level(factor, argument))
    scores = _numbers(factor, argument, 1, "Poly needs a different score")
    return patsy.Poly(scores / np.abs(scores).max())  # the scale is immaterial, but may overflow


def _numbers(factor: Factor, given: Any, ndim: int, needs: str) -> Array:
    count = len(factor.levels or ())
    try:
        values = np.array(given, dtype=float)
    except ValueError:
        values = np.empty(0)
    fits = (
        values.ndim == ndim and len(values) == count and values.size and np.isfinite(values).all()
    )
    if not fits or (ndim == 1 and len(set(values)) < count):
        raise InputError(f"in {factor.name}: {needs} for each of the {count:,} levels with rows.")
    return values


def _level(factor: Factor, given: Any) -> Any:
    """The level named. As in patsy an integer may be a position, but never among numbers."""
    known = factor.levels or ()
    [position] = levels.match([given], known)
    if position >= 0:
        return known[position]
    numbered = any(type(levels.meaning(level)) in (int, float) for level in known)
    if type(given) is int and not numbered and -len(known) <= given < len(known):
        return known[given]
    raise InputError(
        f"in {factor.name}: no row used has the level {given!r}. {suggestion(given, known)}"
    )


@dataclass(frozen=True, eq=False)
class _Evaluated:
    """patsy's factor protocol, for values that are already known."""

    label: str
    values: Any
    origin = None

    def name(self) -> str:
        return self.label

    def memorize_passes_needed(self, state: dict, environment: Any) -> int:
        return 0

    def eval(self, state: dict, data: Any) -> Any:
        return self.values


def patsy_matrix(
    formula: Formula, factors: Mapping[str, Factor], values: Mapping[str, np.ndarray], rows: int
) -> Array:
    """The design matrix as patsy builds it, with no use of the pieces above."""
    evaluated = {}
    for name, factor in factors.items():
        column: Any = values[name].T
        if factor.levels is not None:
            column = pd.Categorical.from_codes(column, pd.Index(factor.levels, dtype=object))
            column.contrast = _contrast(factor)
        evaluated[name] = _Evaluated(name, column)
    terms = [patsy.Term([evaluated[factor.name] for factor in term]) for term in formula.terms]
    description = patsy.ModelDesc([], [patsy.INTERCEPT] * formula.intercept + terms)
    if not description.rhs_termlist:
        return np.empty((rows, 0))
    frame, keep_all = pd.DataFrame(index=range(rows)), patsy.NAAction(NA_types=[])
    return np.asarray(patsy.dmatrix(description, frame, patsy.EvalEnvironment([]), keep_all))
