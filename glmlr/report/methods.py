"""The methods paragraph: how a fit was made, in words that a paper can take as they are."""

from importlib.metadata import version

from glmlr.fitting.fit import Fit
from glmlr.fitting.options import CrossValidation, GradientDescent, Shrinkage
from glmlr.inference.combinations import interval_method
from glmlr.report.overview import shortened
from glmlr.report.speaker import event_phrase, joined
from glmlr.report.style import Style

# The paragraph names this many variables before it counts the rest.
_NAMED = 20


def model_name(fit: Fit) -> str:
    """Such as "Multinomial logistic regression with a ridge penalty"."""
    name = "Multinomial logistic regression" if fit.multinomial else "Logistic regression"
    if fit.firth:
        return f"{name} with Firth's penalty"
    if not isinstance(fit.penalty, Shrinkage):
        return name
    penalty = {0.0: "a ridge", 1.0: "a lasso"}.get(fit.penalty.alpha, "an elastic-net")
    return f"{name} with {penalty} penalty"


def describe_methods(fit: Fit, style: Style) -> str:
    sentences = [_estimation(fit), _choice_of_lambda(fit), _modelled(fit, style), _selection(fit)]
    sentences += [*_roles(fit, style), _missing(fit), _covariance(fit, style), _limits(fit, style)]
    if fit.estimate.intercept_shift:
        sentences.append(
            "Since Firth's penalty pulls probabilities toward one half, absolute risks use an "
            "intercept refitted by maximum likelihood (FLIC)."
        )
    sentences.append(f"The analysis used glmlr {version('glmlr')} in Python.")
    return " ".join(filter(None, sentences))


def _estimation(fit: Fit) -> str:
    penalty, solver = fit.penalty, fit.options.solver
    kind = "penalized " if penalty else "pseudo-" if fit.options.sampling_weights else ""
    descent = ", using gradient descent" if isinstance(solver, GradientDescent) else ""
    failure = "" if fit.estimate.converged else ", but the solver did not reach the optimum"
    text = f"{model_name(fit)} was fitted by maximum {kind}likelihood{descent}{failure}."
    if not isinstance(penalty, Shrinkage):
        return text
    form = {0.0: "λ·Σθ²", 1.0: "λ·Σ|θ|"}.get(penalty.alpha)
    form = form or f"λ·({1 - penalty.alpha:g}·Σθ² + {penalty.alpha:g}·Σ|θ|)"
    scale = "standardized columns" if penalty.standardize else "the columns as they are"
    return (
        f"{text} The penalty {form}, with λ = {penalty.lam:.3g}, was added to the mean negative "
        f"log-likelihood. It applied to the coefficients of {scale}, and spared the intercept."
    )


def _choice_of_lambda(fit: Fit) -> str:
    if fit.estimate.curve is None:
        return ""
    cv = fit.options.cv or CrossValidation()
    how = (
        "cross-validation on given splits"
        if isinstance(cv.folds, tuple)
        else f"{cv.folds}-fold cross-validation (seed {cv.seed})"
    )
    rule = (
        "the value with" if cv.rule == "min" else "the largest value within one standard error of"
    )
    return f"λ was chosen by {how}, as {rule} the least held-out loss."


def _modelled(fit: Fit, style: Style) -> str:
    names = joined([style.name(name) for name in fit.design.formula.variables], _NAMED)
    given = f"on {names}" if names else "as a constant"
    return f"The odds of {event_phrase(fit, style.labels)} were modelled {given}."


def _selection(fit: Fit) -> str:
    if fit.selection is None:
        return ""
    return (
        f"The terms were chosen by stepwise selection on {fit.selection[0].upper()}, starting "
        f"from {shortened(fit.selection[1])}; the limits and p-values do not allow for that choice."
    )


def _roles(fit: Fit, style: Style) -> list[str]:
    sentences = {
        "weights": "Each row stood for the number of observations given by {}.",
        "trials": "The outcome counted events out of the number of trials given by {}.",
        "sampling_weights": "Rows were weighted by the sampling weights in {}.",
        "offset": "The log-odds included {} as an offset.",
    }
    columns = fit.options.columns
    return [
        text.format(style.name(columns[role]))
        for role, text in sentences.items()
        if role in columns
    ]


def _missing(fit: Fit) -> str:
    if not fit.census.missing:
        return "No value that the model needs was missing."
    return "Rows that lacked a value that the model needs were left out (complete-case analysis)."


def _covariance(fit: Fit, style: Style) -> str:
    kind = fit.options.covariance
    if kind == "model" or fit.shrunken:
        return ""
    if fit.options.cluster is not None:
        return (
            f"Standard errors are cluster-robust, over the {fit.census.n_clusters:,} clusters of "
            f"{style.name(fit.options.cluster)}."
        )
    if kind == "sampling":
        return (
            "Standard errors are design-based (linearized), with rows as the sampling units and "
            "no strata."
        )
    return f"Standard errors are robust sandwich estimates ({kind})."


def _limits(fit: Fit, style: Style) -> str:
    method, df = interval_method(fit, style.ci), fit.degrees_of_freedom
    if method is None:
        return "Shrunken estimates are biased on purpose, so they have no limits or p-values."
    start = f"The {100 * style.level:g}% confidence intervals (CI) and two-sided p-values"
    if method == "profile":
        return f"{start} come from the profile {'penalized ' if fit.firth else ''}likelihood."
    by = f", on the t distribution with {df:,} degrees of freedom" if isinstance(df, int) else ""
    return f"{start} are Wald's{by}."
