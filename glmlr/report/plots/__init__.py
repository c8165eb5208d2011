"""The plots of a fit. Each draws on the matplotlib axes that it is given, and returns them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from glmlr.checks import check_choice
from glmlr.evaluation.performance import evaluate
from glmlr.fitting.fit import Fit
from glmlr.inference.odds import odds_ratios
from glmlr.report.plots.boundary import draw_boundary
from glmlr.report.plots.canvas import SIZE, Names, drawing, event
from glmlr.report.plots.effects import Effect, draw_effect, effect_height
from glmlr.report.plots.fitting import draw_cost, draw_cv, draw_path
from glmlr.report.plots.forest import draw_forest, forest_height
from glmlr.report.plots.influence import draw_influence
from glmlr.report.plots.performance import draw_calibration, draw_roc

__all__ = ["SIZE", "Plots", "draw_calibration", "draw_forest", "draw_roc", "forest_height"]


@dataclass(frozen=True, repr=False)
class Plots:
    """`model.plot`. Without `ax`, a plot makes a pyplot figure. `labels` renames variables."""

    _fit: Fit

    def __repr__(self) -> str:
        return f"Plots: {', '.join(name for name in vars(Plots) if not name.startswith('_'))}"

    def forest(
        self,
        per: Mapping[str, float] | None = None,
        at: Mapping[str, Any] | None = None,
        crude: bool = False,
        level: float = 0.95,
        ci: str | None = None,
        *,
        labels: Names = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The rows of `odds_ratios` on a log axis. An arrow marks what lies beyond it.

        Examples
        --------
        >>> model.plot.forest(per={"age": 10}).get_yticklabels()[0].get_text()
        'age, per 10'
        """
        table = odds_ratios(self._fit, per, at, crude, level, ci, labels)
        with drawing(ax, forest_height(self._fit, table, labels)) as ax:
            draw_forest(ax, self._fit, table, level, labels)
        return ax

    def forest_height(
        self,
        per: Mapping[str, float] | None = None,
        at: Mapping[str, Any] | None = None,
        crude: bool = False,
        *,
        labels: Names = None,
    ) -> float:
        """The height in inches that `forest` needs, for a figure of your own.

        Examples
        --------
        >>> model.plot.forest_height() < model.plot.forest_height(crude=True)
        True
        """
        ci = None if self._fit.shrunken else "wald"  # the limits' values do not matter
        table = odds_ratios(self._fit, per, at, crude, ci=ci, labels=labels)
        return forest_height(self._fit, table, labels)

    def effect(
        self,
        variable: str,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        kind: str = "probability",
        level: float = 0.95,
        *,
        labels: Names = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The "probability" or "log_odds" along a variable, with Wald limits.

        There is a line for each class, or for each level (or quartile) of `by`, which by default
        is a factor that interacts. Other variables sit at `at`, or at their typical values.

        Examples
        --------
        >>> len(model.plot.effect("age", by="race").lines)
        3
        """
        check_choice("kind", kind, ("probability", "log_odds"))
        with drawing(ax, effect_height(self._fit, variable)) as ax:
            draw_effect(ax, self._fit, Effect(variable, by, at, kind, level), labels)
        return ax

    def boundary(
        self,
        x: str,
        y: str,
        at: Mapping[str, Any] | None = None,
        threshold: float = 0.5,
        points: bool = True,
        *,
        labels: Names = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The predicted class over two numeric variables, and with `points` up to 1,000 rows.

        Examples
        --------
        >>> import glmlr
        >>> model = glmlr.fit("outer ~ poly(x1, x2, degree=2)", "data/rings.csv")
        >>> model.plot.boundary("x1", "x2").get_ylabel()
        'x2'
        """
        with drawing(ax) as ax:
            draw_boundary(ax, self._fit, (x, y), at, threshold, points, labels)
        return ax

    def roc(
        self, data: Any = None, level: float = 0.95, *, labels: Names = None, ax: Axes | None = None
    ) -> Axes:
        """The ROC curve on new data or the rows fitted; for many classes, each against the rest.

        Examples
        --------
        >>> model.plot.roc().get_ylabel()
        'Sensitivity for low = 1'
        """
        with drawing(ax) as ax:
            draw_roc(ax, evaluate(self._fit, data, level=level), event(self._fit, labels))
        return ax

    def calibration(
        self, data: Any = None, level: float = 0.95, *, labels: Names = None, ax: Axes | None = None
    ) -> Axes:
        """Observed against predicted risk, by tenth of the predictions.

        Examples
        --------
        >>> model.plot.calibration().get_ylabel()
        'Observed share of low = 1'
        """
        with drawing(ax) as ax:
            draw_calibration(ax, evaluate(self._fit, data, level=level), event(self._fit, labels))
        return ax

    def influence(self, *, labels: Names = None, ax: Axes | None = None) -> Axes:
        """Each row's residual against its leverage, naming those of largest Cook's distance.

        Examples
        --------
        >>> model.plot.influence().get_xlabel()
        'Leverage'
        """
        with drawing(ax) as ax:
            draw_influence(ax, self._fit, labels)
        return ax

    def cost(self, *, labels: Names = None, ax: Axes | None = None) -> Axes:
        """The objective J at each iteration. Draw several models on one `ax` to compare them.

        Examples
        --------
        >>> model.plot.cost().lines[0].get_ydata().tolist() == model.history.tolist()
        True
        """
        with drawing(ax) as ax:
            draw_cost(ax, self._fit, labels)
        return ax

    def path(
        self, lams: Sequence[float] | None = None, *, labels: Names = None, ax: Axes | None = None
    ) -> Axes:
        """A shrunken fit's coefficients along λ, each times its column's standard deviation.

        Examples
        --------
        >>> import glmlr
        >>> model = glmlr.fit("low ~ .", "data/birthwt.csv", penalty=glmlr.Lasso(0.02))
        >>> model.plot.path().get_xscale()
        'log'
        """
        with drawing(ax) as ax:
            draw_path(ax, self._fit, lams, labels)
        return ax

    def cv(self, *, labels: Names = None, ax: Axes | None = None) -> Axes:
        """The held-out loss by which cross-validation chose λ.

        Examples
        --------
        >>> import glmlr
        >>> model = glmlr.fit("low ~ .", "data/birthwt.csv", penalty=glmlr.Lasso())
        >>> model.plot.cv().get_ylabel()
        'Held-out log loss for low'
        """
        with drawing(ax) as ax:
            draw_cv(ax, self._fit, labels)
        return ax
