"""Each effect in words, on three scales: log-odds, odds, and probability at a stated baseline."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from glmlr.core.arrays import Array
from glmlr.data.columns import Level
from glmlr.fitting.fit import Fit
from glmlr.inference.contrasts import Contrast, contrasts, statement
from glmlr.inference.odds import as_ratios, compared_classes, log_odds_ratios
from glmlr.inference.roles import roles
from glmlr.inference.scorer import Scorer
from glmlr.inference.variables import Variable, baseline_values, check_mapping, summaries, table_of
from glmlr.report import numbers

# A sentence names this many other variables, and a note this many, before they are counted.
_NAMED, _NOTED = 4, 30
# Beyond this many levels, only the lowest and the highest ratio are put into words.
_SPOKEN_LEVELS = 8
# Contrasts whose probabilities are found at a time, which bounds the memory of a wide model.
_BATCH = 250
# An estimate this small beside the width of its limits is a zero that rounding has blurred.
_ROUNDING = 1e-9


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
    speaker = _Speaker(fit, summaries(fit), baseline_values(fit, at), labels, level)
    left_out = set(_not_selected(fit))
    kept = [place for place, move in enumerate(moves) if move.variable not in left_out]
    risks = _probabilities(fit, [moves[place] for place in kept], speaker.base)
    found = {}
    for name, group in groupby(zip(kept, risks, strict=True), lambda pair: moves[pair[0]].variable):
        effects = [
            _Effect(moves[place], k, estimates[row, place], risk)
            for place, risk in group
            for row, k in enumerate(compared_classes(fit))
        ]
        found[name] = speaker.variable(sorted(effects, key=lambda effect: effect.outcome))
    return found


def event_phrase(fit: Fit, labels: Mapping[str, str] | None = None, k: int | None = None) -> str:
    """What the odds are of, such as "low = 1". In a multinomial fit, `k` is a class's position."""
    outcome, labels = fit.outcome, labels or {}
    expression, name = outcome.formula.outcome, labels.get(outcome.name, outcome.name)
    if outcome.trials is not None:
        return f"an event ({name} out of {labels.get(outcome.trials, outcome.trials)})"
    if fit.multinomial:
        which = f"each class of {name}" if k is None else f"{name} = {outcome.classes[k]}"
        return f"{which} against {outcome.classes[outcome.reference]}"
    if outcome.classes[1] is True and expression.function == "I" and name == outcome.name:
        condition = expression.args[0]
        return condition.name if condition.function else f"{condition.name} = True"
    return f"{name} = {outcome.classes[1]}"


def notes(
    fit: Fit, at: Mapping[str, Any] | None = None, labels: Mapping[str, str] | None = None
) -> list[str]:
    """What a reader must know about all of a fit's effects."""
    speaker = _Speaker(fit, summaries(fit), baseline_values(fit, at), labels or {})
    found, left_out = [], [speaker.name(name) for name in _not_selected(fit)]
    if not speaker.variables:
        found.append("The model has no variables, so it has no effects to explain.")
    if left_out:
        found.append(
            f"Not selected: {_joined(left_out, _NOTED)}. The penalty set "
            f"{'their' if left_out[1:] else 'its'} coefficients to zero, which does not show "
            "that there is no effect."
        )
    if len(speaker.base) > _NAMED + 1:
        values = [speaker.setting(name, value) for name, value in speaker.base.items()]
        source = "the values given, and otherwise " if at else ""
        found.append(
            f"The baseline is {source}each variable's median or commonest level: "
            f"{_joined(values, _NOTED)}."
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


@dataclass(frozen=True)
class _Effect:
    move: Contrast
    outcome: int  # the position of the class whose odds these are
    log_ratio: Array  # the estimate, its limits and its p-value
    risks: Array  # classes × (start, end)

    @property
    def estimate(self) -> float:
        return float(self.log_ratio[0])


@dataclass(frozen=True)
class _Speaker:
    """Words the effects of one fit."""

    fit: Fit
    variables: Mapping[str, Variable]
    base: Mapping[str, Level]
    labels: Mapping[str, str]
    level: float = 0.95

    def name(self, variable: str) -> str:
        return self.labels.get(variable, variable)

    def setting(self, name: str, value: Any) -> str:
        if name not in self.variables:
            return f"{self.name(name)} = {value:.4g}"  # the offset
        return statement(self.name(name), self.variables[name].show(value))

    def variable(self, effects: list[_Effect]) -> list[str]:
        """The paragraphs for one variable, after a word on how to read them if they need one."""
        move = effects[0].move
        name, levels = self.name(move.variable), self.variables[move.variable].levels
        lead = []
        if move.at:
            partners = _joined([self.name(partner) for partner in move.at], _NAMED)
            lead.append(f"The model lets the effect of {name} depend on {partners}.")
        if move.kind == "range":
            lead.append(f"The effect of {name} is not a straight line, so it has no one ratio.")
        if move.kind == "level" and len(levels) > _SPOKEN_LEVELS:
            finite = [effect for effect in effects if math.isfinite(effect.estimate)]
            lacking = len(
                {effect.move.end for effect in effects if not math.isfinite(effect.estimate)}
            )
            lead.append(
                f"Of the {len(levels):,} levels of {name}, only those with the lowest and the "
                "highest odds ratio are put into words; the table of odds ratios has them all."
                + bool(lacking)
                * f" There is no finite estimate for {lacking:,} of them."
            )
            finite.sort(key=lambda effect: effect.estimate)
            effects = finite[:1] + finite[1:][-1:]
        return [" ".join(lead)] * bool(lead) + [self.paragraph(effect) for effect in effects]

    def paragraph(self, effect: _Effect) -> str:
        opening, estimate = self.opening(effect.move), effect.estimate
        event = event_phrase(self.fit, self.labels, effect.outcome)
        ratio, low, high, _ = as_ratios(effect.log_ratio).tolist()
        if math.isnan(estimate):
            return (
                f"{opening} has an effect on the odds of {event} that these data cannot "
                f"determine, because of {self.obstacle}."
            )
        if math.isinf(estimate):
            return (
                f"{opening} {'raises' if estimate > 0 else 'lowers'} the log-odds of {event} "
                "without limit, because the outcome is predicted perfectly in some rows "
                "(separation). The odds ratio tends to "
                f"{numbers.ratio_with_limits(ratio, low, high, self.level)}."
            )
        if not estimate and math.isnan(low):
            cause = "was not selected, so it leaves" if self.fit.shrunken else "leaves"
            return f"{opening} {cause} the odds of {event} unchanged in this model."
        if abs(estimate) < _ROUNDING * (effect.log_ratio[2] - effect.log_ratio[1]) < math.inf:
            estimate = 0.0
        size = numbers.number(abs(estimate))
        change = f"adds {size} to" if estimate >= 0 else f"subtracts {size} from"
        return (
            f"{opening} {change} the log-odds of {event}. That multiplies the odds by "
            f"{numbers.ratio_with_limits(ratio, low, high, self.level)}"
            f"{' (a shrunken estimate)' * self.fit.shrunken}.{self.probability(effect)}"
        )

    @cached_property
    def adjusted(self) -> dict[str, None]:
        """The variables that effects are adjusted for: all but those that aliasing removed."""
        aliased, found = self.fit.aliased, roles(self.fit.design)
        return dict.fromkeys(name for name in found if not aliased[found[name].columns].all())

    @cached_property
    def obstacle(self) -> str:
        found = self.fit.estimate
        causes = {"separation": found.separation, "aliased columns": found.aliases}
        return " or ".join(name for name, cause in causes.items() if cause is not None)

    def opening(self, move: Contrast) -> str:
        """The conditions and the change: "Holding age fixed, smoke = 1 rather than 0"."""
        count = len(self.adjusted) - sum(
            name in self.adjusted for name in (move.variable, *move.at)
        )
        held = f"the other {count:,} variables"
        if count <= _NAMED:
            held = _joined([self.name(name) for name in _others(self.adjusted, move)])
        conditions = [f"at {_joined(move.where)}"] * bool(move.where)
        conditions += [f"holding {held} fixed"] * bool(count)
        text = ", ".join(conditions) or "with no adjustment"
        return f"{text[0].upper()}{text[1:]}, {self.change(move)}"

    def change(self, move: Contrast) -> str:
        name, variable = self.name(move.variable), self.variables[move.variable]
        if move.kind == "level":
            reference = variable.labels[variable.reference]
            return f"{statement(name, move.comparison)} rather than {reference}"
        if move.kind == "unit":
            return f"each increase of {move.step:,.15g} in {name}"
        if move.kind == "doubling":
            return f"each doubling of {name}"
        return f"raising {name} from {move.comparison}"

    def probability(self, effect: _Effect) -> str:
        move, (before, after) = effect.move, effect.risks[effect.outcome]
        if before == after and before in (0, 1):  # the baseline itself is separated
            return ""
        subject = "probability"
        if self.fit.multinomial:
            outcome = self.fit.outcome
            subject += f" of {self.name(outcome.name)} = {outcome.classes[effect.outcome]}"
        start, end = numbers.percents(before, after)
        text = f"the {subject} " + (
            f"stays at about {start}" if start == end else f"goes from {start} to {end}"
        )
        if move.kind in ("unit", "doubling") and start != end:
            ends = (
                self.variables[move.variable].show(x, move.step) for x in (move.start, move.end)
            )
            text += f" as {self.name(move.variable)} goes from {' to '.join(ends)}"
        if len(self.base) > _NAMED + 1:
            settings = [*move.where, "the baseline otherwise"] if move.where else ["the baseline"]
        else:
            others = [self.setting(name, self.base[name]) for name in _others(self.base, move)]
            settings = [*move.where, *others]
        return f" At {_joined(settings)}, {text}." if settings else f" T{text[1:]}."


def _others(names: Mapping[str, Any], move: Contrast) -> list[str]:
    return [name for name in names if name != move.variable and name not in move.at]


def _joined(items: Sequence[str], most: int | None = None) -> str:
    """ "a, b and c", counting those beyond the first `most`."""
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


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
