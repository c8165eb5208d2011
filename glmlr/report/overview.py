"""A fit at a glance: what was modelled in which rows, and how well it fits."""

from collections import Counter
from collections.abc import Mapping, Sequence

from glmlr.errors import InputError
from glmlr.fitting.fit import Fit
from glmlr.fitting.options import Shrinkage
from glmlr.report.document import Facts
from glmlr.report.numbers import count, number, p_value, percent
from glmlr.report.speaker import event_phrase

# A list names this many items before it counts the rest, and a formula shows this many characters.
_NAMED, _FORMULA_LENGTH = 8, 400
# Testing more coefficients than this at once takes seconds, unless the deviances give the test.
_MOST_TESTED = 500
_ROLES = {
    "weights": "Frequencies",
    "sampling_weights": "Weights",
    "trials": "Trials",
    "offset": "Offset",
}


def shortened(formula: str) -> str:
    text = " ".join(formula.split())
    beyond = len(text) - _FORMULA_LENGTH
    return f"{text[:_FORMULA_LENGTH]} ... ({beyond:,} more characters)" if beyond > 0 else text


def units(fit: Fit) -> str:
    """What the counts of events are counts of."""
    return "trials" if fit.options.trials else "observations" if fit.options.weights else "rows"


def describe(fit: Fit, labels: Mapping[str, str]) -> Facts:
    """The formula, the event, the rows and every option that changes the meaning of a result."""
    options, census = fit.options, fit.census
    missing = [
        f"{labels.get(name, name)} in {rows:,}"
        for name, rows in Counter(census.missing).most_common()
    ]
    items = {
        "Formula": shortened(fit.design.formula.text),
        "Outcome" if fit.multinomial else "Event": _outcome(fit, labels),
        "Rows": _rows(fit),
        "Missing": _listed(missing),
        **{
            _ROLES[role]: labels.get(name, name)
            for role, name in options.columns.items()
            if role in _ROLES
        },
        "Std. errors": _covariance(fit, labels),
        "Penalty": _penalty(fit),
        "Selection": _selection(fit),
    }
    return Facts([(name, text) for name, text in items.items() if text])


def _listed(items: Sequence[str]) -> str:
    beyond = len(items) - _NAMED
    return ", ".join(items[:_NAMED]) + (f" and {beyond:,} more" if beyond > 0 else "")


def class_names(fit: Fit) -> list[str]:
    return ["no event", "event"] if fit.options.trials else list(map(str, fit.outcome.classes))


def _outcome(fit: Fit, labels: Mapping[str, str]) -> str:
    event, counts = event_phrase(fit, labels), fit.census.class_counts
    unweighted = ", unweighted" if fit.options.sampling_weights else ""
    if fit.multinomial:
        sizes = [f"{name} ({count(n)})" for name, n in zip(class_names(fit), counts, strict=True)]
        return f"{event}; the {units(fit)} are {_listed(sizes)}{unweighted}"
    return (
        f"{event}, in {count(counts[1])} of {count(sum(counts))} {units(fit)} "
        f"({percent(counts[1] / sum(counts), 1)}{unweighted})"
    )


def dropped(fit: Fit) -> dict[str, int]:
    """How many rows were dropped, by cause."""
    census = fit.census
    causes = {
        "as incomplete": census.n_given - census.n_rows - census.n_weightless,
        "for having no weight": census.n_weightless,
    }
    return {cause: rows for cause, rows in causes.items() if rows}


def _rows(fit: Fit) -> str:
    used = fit.census.n_rows
    if causes := " and ".join(f"{rows:,} {cause}" for cause, rows in dropped(fit).items()):
        return f"{used:,} used of {fit.census.n_given:,}; dropped {causes}"
    return f"all {used:,} used"


def _covariance(fit: Fit, labels: Mapping[str, str]) -> str:
    kind, cluster = fit.options.covariance, fit.options.cluster
    if kind == "model" or fit.shrunken:
        return ""
    if cluster is not None:
        return f"robust to {fit.census.n_clusters:,} clusters of {labels.get(cluster, cluster)}"
    return "design-based, for sampling weights" if kind == "sampling" else f"robust ({kind})"


def _penalty(fit: Fit) -> str:
    penalty = fit.penalty
    if not isinstance(penalty, Shrinkage):
        return ""
    chosen = "" if fit.estimate.curve is None else " by cross-validation"
    mix = f", alpha = {penalty.alpha:g}" if 0 < penalty.alpha < 1 else ""
    scale = "standardized" if penalty.standardize else "unscaled"
    return f"lambda = {penalty.lam:.4g}{chosen}{mix}, on {scale} columns"


def _selection(fit: Fit) -> str:
    if fit.selection is None:
        return ""
    return (
        f"stepwise by {fit.selection[0].upper()} from {shortened(fit.selection[1])}, "
        "so the p-values are optimistic and the limits too narrow"
    )


def statistics(fit: Fit) -> Facts:
    """Those that hold for this kind of fit."""
    options = fit.options
    items = {"Deviance": f"{fit.deviance:,.2f} (null model {fit.null_deviance:,.2f})"}
    if not (options.penalty or options.cluster or options.sampling_weights):
        # Without binomial coefficients, R² is the same whether or not rows are grouped.
        explained = 1 - fit.estimate.loss / (fit.baseline.null_loss or float("nan"))
        items |= {
            "Log-likelihood": f"{fit.loglik:z,.2f}",
            "AIC, BIC": f"{fit.criterion('aic'):,.2f}, {fit.criterion('bic'):,.2f}",
            "McFadden's R²": f"{explained:z.3f}",
        }
    if test := _overall_test(fit):
        items["Overall test"] = test
    return Facts(list(items.items()))


def _overall_test(fit: Fit) -> str:
    from glmlr.inference.anova import overall_test

    if fit.n_parameters > _MOST_TESTED and (fit.firth or fit.options.covariance != "model"):
        return ""
    try:
        test = overall_test(fit)
    except InputError:  # the fit is shrunken or unconverged, or its rows are needed and gone
        return ""
    ((statistic, df, chance),) = test.itertuples(index=False)
    if not (shown := p_value(chance)):
        return ""
    relation = shown.replace("<", "< ") if "<" in shown else f"= {shown}"
    return f"{number(statistic)} on {df:,} df, p {relation} ({test.attrs['test']})"
