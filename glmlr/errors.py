"""The error and the warnings that glmlr raises."""

import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches

# The other two hold the decorators that wrap glmlr's own functions.
_NOT_THE_USER = ("glmlr", "contextlib", "functools")


class InputError(ValueError):
    """Bad input. The message names the cause and the way out."""


class GlmlrWarning(UserWarning):
    """The result stands, but something about it needs the user's attention."""


class SeparationWarning(GlmlrWarning):
    """Some rows are predicted perfectly, so some estimates are infinite."""


class ConvergenceWarning(GlmlrWarning):
    """The solver stopped short of the optimum."""


def warn(message: str, category: type[GlmlrWarning] = GlmlrWarning) -> None:
    """Warn, pointing at the first line on the stack that is not glmlr's own."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_USER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(values: Iterable[object], most: int = 6) -> str:
    """Quote values for a message, counting those beyond the first few.

    >>> listing("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    values = list(values)
    shown = ", ".join(repr(value) for value in values[:most])
    return f"{shown} and {len(values) - most:,} more" if len(values) > most else shown


def suggestion(name: object, choices: Iterable[object]) -> str:
    """The sentence that follows "there is no such name".

    >>> suggestion("incmoe", ["age", "Income"])
    "Did you mean 'Income'?"
    """
    by_spelling = {str(choice).casefold(): choice for choice in choices}
    close = get_close_matches(str(name).casefold(), by_spelling, n=1)
    if close:
        return f"Did you mean {by_spelling[close[0]]!r}?"
    return f"The choices are {listing(by_spelling.values(), most=12)}."
