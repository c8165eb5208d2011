"""How a user wants a summary or a report to read."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from glmlr.errors import InputError
from glmlr.fitting.fit import Fit
from glmlr.inference.combinations import coefficients, critical_value, interval_method
from glmlr.inference.odds import odds_ratios
from glmlr.inference.variables import check_mapping


@dataclass(frozen=True)
class Style:
    """The keyword arguments of `Model.report` that concern its wording and its limits."""

    title: str | None = None
    labels: Mapping[str, str] | None = None
    per: Mapping[str, float] | None = None
    at: Mapping[str, Any] | None = None
    level: float = 0.95
    ci: str | None = None

    @property
    def names(self) -> Mapping[str, str]:
        return self.labels or {}

    def name(self, variable: str) -> str:
        return self.names.get(variable, variable)


def checked(style: Style, fit: Fit) -> Style:
    """The style, if it suits the fit, with Wald's limits where Firth's profiles cannot be had.

    Labels for columns that the model does not use pass, so that one dict serves a whole study.
    """
    labels = check_mapping("labels", style.labels, '{"lwt": "Weight"}')
    for name, text in [("title", style.title or "-"), *labels.items()]:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"the report needs text for {name!r}, not {text!r:.80}.")
    for label, uses in Counter(map(style.name, fit.design.formula.variables)).most_common(1):
        if uses > 1:
            raise InputError(
                f"{uses} variables would be called {label!r}. Give each its own label."
            )
    interval_method(fit, style.ci)  # these two refuse a bad ci or level
    critical_value(fit, style.level)
    if fit.firth and style.ci is None and (fit.problem is None or not fit.estimate.converged):
        try:
            coefficients(fit, style.level)
            odds_ratios(fit, style.per, style.at, level=style.level)
        except InputError:
            return replace(style, ci="wald")
    return style
