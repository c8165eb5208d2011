"""The parts of a report that take the variables one by one."""

import warnings
from collections import Counter
from dataclasses import replace

import pandas as pd

from glmlr.errors import GlmlrWarning, InputError
from glmlr.fitting.fit import Fit
from glmlr.inference.anova import anova
from glmlr.inference.combinations import interval_method
from glmlr.inference.odds import odds_ratios
from glmlr.report import figures, overview, sentences, tables
from glmlr.report.document import Block, Paragraph
from glmlr.report.figures import Sketch
from glmlr.report.style import Style

# Each crude ratio and each test of a term is a fit of its own.
_MOST_REFITS = 100
# Nobody reads more: the rest of the variables are in the table.
_MOST_EXPLAINED = 20


def ratios(fit: Fit, style: Style) -> list[Block | Sketch]:
    """The table for a paper, its forest plot, and any tests that have no place in that table."""
    count = len(fit.design.formula.variables)
    if not count:
        return []
    no_crude = _obstacle_to_refits(fit, count)
    crude = count > 1 and not (no_crude or fit.shrunken)
    frame = odds_ratios(fit, style.per, style.at, crude, style.level, style.ci, style.labels)
    notes = [tables.limits_note(fit, interval_method(fit, style.ci)), *_legend(fit, frame)]
    notes += [f"There are no crude ratios, because {no_crude}."] * bool(no_crude and count > 1)
    if fit.shrunken and (dropped := _unselected(frame)).sum() > _MOST_EXPLAINED:
        frame = frame[~dropped]
        notes.append("Variables that were not selected are left out.")
    tests, about_tests = _term_tests(fit)
    beside = {} if tests is None else _by_variable(fit, style, tests)
    apart = tests is not None and not beside
    found = tables.ratio_tables(fit, frame, style.level, style.names, beside)
    note = " ".join(filter(None, [*notes, "" if apart else about_tests]))
    blocks: list[Block | Sketch] = [*found[:-1], *(replace(last, note=note) for last in found[-1:])]
    if tests is not None and apart:
        named = tests.rename(index=style.name)
        blocks.append(tables.frame_table("Tests of whole terms", named, about_tests))
    return [*(blocks or [Paragraph(note)]), *figures.forest(fit, style, frame)]


def _obstacle_to_refits(fit: Fit, count: int) -> str:
    if fit.shrunken:
        return ""
    if fit.problem is None:
        return "the model was loaded without its rows"
    return f"that would take over {_MOST_REFITS} further fits" if count > _MOST_REFITS else ""


def _unselected(frame: pd.DataFrame) -> pd.Series:
    return (frame["estimate"] == 1).groupby(level="variable", sort=False).transform("all")


def _legend(fit: Fit, frame: pd.DataFrame) -> list[str]:
    several, counted = len(fit.design.formula.variables) > 1, frame["n"].notna().any()
    crude = "crude_estimate" in frame
    unweighted = ", without sampling weights" * bool(fit.options.sampling_weights)
    among = "in that class" if fit.multinomial else "with the event"
    notes = [
        (crude, "A crude ratio is from its variable alone, on the same rows."),
        (several, f"{'An adjusted' if crude else 'Each'} ratio holds the other variables fixed."),
        (counted, f"Events/n counts the {overview.units(fit)} {among}, out of all{unweighted}."),
        (fit.selection, "After stepwise selection the p-values are optimistic."),
    ]
    return [note for applies, note in notes if applies]


def _term_tests(fit: Fit) -> tuple[pd.DataFrame | None, str]:
    """The tests if there can be any, and what to say of them."""
    if fit.shrunken:
        return None, ""
    obstacle = _obstacle_to_refits(fit, len(fit.design.terms))
    if obstacle or not fit.estimate.converged:
        return None, f"Terms are not tested, because {obstacle or 'the solver stopped short'}."
    try:
        with warnings.catch_warnings(record=True, action="always", category=GlmlrWarning) as gaps:
            tests = anova(fit)
    except InputError as error:
        return None, f"Terms are not tested: {error}"
    across = ", across all classes" * fit.multinomial
    about = f"Each term is tested as a whole{across} (type II, {tests.attrs['test']})."
    return tests, " ".join([about, *(str(gap.message) for gap in gaps)])


def _by_variable(fit: Fit, style: Style, tests: pd.DataFrame) -> dict[str, float]:
    """The p-values under the variables' names, if terms and variables pair off one to one."""
    formula = fit.design.formula
    read = [[name for factor in term for name in factor.variables] for term in formula.terms]
    uses = Counter(name for names in read for name in names)
    if fit.multinomial or max(uses.values()) > 1 or len(uses) != len(read):
        return {}
    pairs = zip(formula.term_names, read, strict=True)
    return {style.name(names[0]): float(tests.at[term, "p_value"]) for term, names in pairs}


def meanings(fit: Fit, style: Style) -> list[Block | Sketch]:
    """Each effect in words, with the absolute risks along its curve."""
    spoken = sentences.paragraphs(fit, style.per, style.at, style.level, style.ci, style.labels)
    first = list(spoken)[:_MOST_EXPLAINED]
    texts = [text for name in first for text in spoken[name]]
    if len(spoken) > len(first):
        texts.append(f"The other {len(spoken) - len(first):,} variables are in the table above.")
    texts += sentences.notes(fit, style.at, style.labels)
    return [*map(Paragraph, texts), *figures.curves(fit, style, first)]
