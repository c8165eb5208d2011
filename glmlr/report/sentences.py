"""Each effect in words, on three scales: log-odds, odds, and probability at a stated baseline."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from glmlr.core.arrays import Array
from glmlr.data.columns import Level
from glmlr.fitting.fit import Fit
from glmlr.inference.contrasts import Contrast, contrasts
from glmlr.inference.odds import compared_classes, log_odds_ratios
from glmlr.inference.roles import roles
from glmlr.inference.scorer import Scorer
from glmlr.inference.variables import baseline_values, check_mapping, summaries, table_of
from glmlr.report.speaker import Effect, Speaker, joined

# A note names this many variables before it counts the rest.
_NOTED = 30
# Contrasts whose probabilities are found at a time, which bounds the memory of a wide model.
_BATCH = 250


def explain(
    fit: Fit,
    per: Mapping[str, float] | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    ci: str | None = None,
) -> str:
    """The paragraphs for every variable, then the notes."""
    texts = [text for own in paragraphs(fit, per, at, level, ci).values() for text in own]
    return "\n\n".join([*texts, *notes(fit, at)])


def paragraphs(
    fit: Fit,
    per: Mapping[str, float] | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    ci: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> dict[str, list[str]]:
    """Paragraphs by original variable. One that the lasso left out has none: see `notes`."""
    labels = check_mapping("labels", labels, '{"lwt": "Weight"}')
    moves = [move for move in contrasts(fit, per, at, labels) if move.kind != "reference"]
    estimates = log_odds_ratios(fit, moves, level, ci)
    speaker = Speaker(fit, summaries(fit), baseline_values(fit, at), labels, level)
    left_out = set(_not_selected(fit))
    kept = [place for place, move in enumerate(moves) if move.variable not in left_out]
    risks = _probabilities(fit, [moves[place] for place in kept], speaker.base)
    found = {}
    for name, group in groupby(zip(kept, risks, strict=True), lambda pair: moves[pair[0]].variable):
        effects = [
            Effect(moves[place], k, estimates[row, place], risk)
            for place, risk in group
            for row, k in enumerate(compared_classes(fit))
        ]
        found[name] = speaker.variable(sorted(effects, key=lambda effect: effect.outcome))
    return found


def notes(
    fit: Fit, at: Mapping[str, Any] | None = None, labels: Mapping[str, str] | None = None
) -> list[str]:
    """What a reader must know about all of a fit's effects."""
    speaker = Speaker(fit, summaries(fit), baseline_values(fit, at), labels or {})
    found, left_out = [], [speaker.name(name) for name in _not_selected(fit)]
    if not speaker.variables:
        found.append("The model has no variables, so it has no effects to explain.")
    if left_out:
        found.append(
            f"Not selected: {joined(left_out, _NOTED)}. The penalty set "
            f"{'their' if left_out[1:] else 'its'} coefficients to zero, which does not show "
            "that there is no effect."
        )
    if speaker.long_baseline:
        values = [speaker.setting(name, value) for name, value in speaker.base.items()]
        source = "the values given, and otherwise " if at else ""
        found.append(
            f"The baseline is {source}each variable's median or commonest level: "
            f"{joined(values, _NOTED)}."
        )
    return found + [text for applies, text in _caveats(fit) if applies]


def _caveats(fit: Fit) -> list[tuple[object, str]]:
    return [
        (
            fit.outcome.trials,
            "Odds and probabilities are those of a single trial, not of a whole row of trials.",
        ),
        (
            fit.multinomial,
            "Each odds ratio compares two classes only. A class's odds against the reference can "
            "rise while its probability falls, if other classes gain more.",
        ),
        (
            fit.shrunken,
            "These estimates are shrunken: the penalty pulls effects toward zero on purpose, so "
            "they have no ordinary confidence limits or p-values.",
        ),
        (
            fit.firth,
            "The odds ratios are Firth's bias-reduced estimates.",
        ),
        (
            fit.firth and fit.design.formula.intercept,
            "Firth's method pulls probabilities toward 50%, so those given here use a refitted "
            "intercept (FLIC).",
        ),
        (
            fit.estimate.separation is not None,
            "Separation: in some rows the outcome is predicted perfectly, so some odds ratios are "
            "0 or infinite. That reflects sparse data more than a certain effect. For finite "
            f"estimates, use penalty={'Ridge' if fit.multinomial else 'Firth'}().",
        ),
        (
            fit.selection,
            "The terms were chosen by stepwise selection on these same rows, so the p-values are "
            "optimistic, the limits too narrow and the effects probably overstated.",
        ),
        (
            not fit.estimate.converged,
            "The solver stopped short of the optimum, so none of these figures is final.",
        ),
    ]


def _not_selected(fit: Fit) -> list[str]:
    """The variables whose every coefficient the penalty set to zero."""
    if not fit.shrunken:
        return []
    theta = fit.estimate.theta
    return [name for name, role in roles(fit.design).items() if not theta[:, role.columns].any()]


def _probabilities(fit: Fit, moves: Sequence[Contrast], base: Mapping[str, Level]) -> list[Array]:
    """For each contrast, the probability of each class at its start and at its end."""
    scorer, found = Scorer.of(fit), []
    for first in range(0, len(moves), _BATCH):
        batch = moves[first : first + _BATCH]
        rows = [{**move.at, move.variable: end} for move in batch for end in (move.start, move.end)]
        found += np.hsplit(scorer.score(table_of(fit, rows, base)).probabilities, len(batch))
    return found
