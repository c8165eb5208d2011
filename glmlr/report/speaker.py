"""The words for one effect."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from glmlr.core.arrays import Array
from glmlr.data.columns import Level
from glmlr.fitting.fit import Fit
from glmlr.inference.contrasts import Contrast, statement
from glmlr.inference.odds import as_ratios, removed_variables
from glmlr.inference.variables import Variable
from glmlr.report import numbers

# A sentence names this many other variables before it counts them instead.
_NAMED = 4
# Beyond this many levels, only the lowest and the highest ratio are put into words.
_SPOKEN_LEVELS = 8
# An estimate this small beside the width of its limits is a zero that rounding has blurred.
_ROUNDING = 1e-9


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


@dataclass(frozen=True)
class Effect:
    move: Contrast
    outcome: int  # the position of the class whose odds these are
    log_ratio: Array  # the estimate, its limits and its p-value
    risks: Array  # classes × (start, end)

    @property
    def estimate(self) -> float:
        return float(self.log_ratio[0])


@dataclass(frozen=True)
class Speaker:
    """Words the effects of one fit."""

    fit: Fit
    variables: Mapping[str, Variable]
    base: Mapping[str, Level]
    labels: Mapping[str, str]
    level: float = 0.95

    @property
    def long_baseline(self) -> bool:
        """Whether the baseline is stated once, in a note, rather than in each sentence."""
        return len(self.base) > _NAMED + 1

    def name(self, variable: str) -> str:
        return self.labels.get(variable, variable)

    def setting(self, name: str, value: Any) -> str:
        if name not in self.variables:
            return f"{self.name(name)} = {value:.4g}"  # the offset
        return statement(self.name(name), self.variables[name].show(value))

    def variable(self, effects: list[Effect]) -> list[str]:
        """The paragraphs for one variable, after a word on how to read them if they need one."""
        move = effects[0].move
        name, levels = self.name(move.variable), self.variables[move.variable].levels
        lead = []
        if move.at:
            partners = joined([self.name(partner) for partner in move.at], _NAMED)
            lead.append(f"The model reads {name} together with {partners}.")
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

    def paragraph(self, effect: Effect) -> str:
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
        removed = removed_variables(self.fit)
        return dict.fromkeys(name for name in self.variables if name not in removed)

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
            held = joined([self.name(name) for name in _others(self.adjusted, move)])
        conditions = [f"at {joined(move.where)}"] * bool(move.where)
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

    def probability(self, effect: Effect) -> str:
        move, (before, after) = effect.move, effect.risks[effect.outcome]
        # The baseline may itself be separated, and an offset's own move is no part of an effect.
        if (before == after and before in (0, 1)) or move.variable == self.fit.options.offset:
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
        if self.long_baseline:
            settings = [*move.where, "the baseline otherwise"] if move.where else ["the baseline"]
        else:
            others = [self.setting(name, self.base[name]) for name in _others(self.base, move)]
            settings = [*move.where, *others]
        return f" At {joined(settings)}, {text}." if settings else f" T{text[1:]}."


def _others(names: Mapping[str, Any], move: Contrast) -> list[str]:
    return [name for name in names if name != move.variable and name not in move.at]


def joined(items: Sequence[str], most: int | None = None) -> str:
    """ "a, b and c", counting those beyond the first `most`."""
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
