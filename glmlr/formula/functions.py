"""Everything that an expression may call, apart from the bases and the user's namespace."""

import ast
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.USub: "np.negative", ast.UAdd: "np.positive",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.Eq: "==", ast.NotEq: "!=", ast.In: "in", ast.NotIn: "not in",
    ast.And: "&", ast.BitAnd: "&", ast.Or: "|", ast.BitOr: "|", ast.Not: "~", ast.Invert: "~",
}  # fmt: skip
ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": np.floor_divide,
    "%": np.mod, "**": np.power,
}  # fmt: skip
ORDERINGS: dict[str, np.ufunc] = {
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
}  # fmt: skip
CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")
CONSTANTS = {
    f"{module}.{name}": getattr(np, name)
    for module in ("np", "numpy")
    for name in ("pi", "e", "inf")
}


def _round(values: Any, decimals: Any = 0.0) -> Any:
    scale = np.power(10.0, decimals)
    return np.rint(values * scale) / scale


# Functions from floats to one float or truth value. One argument too many would be a ufunc's
# `out` and overwrite the data, so each is listed with the counts that it takes.
ELEMENTWISE: dict[str, tuple[Callable[..., Any], tuple[int, ...]]] = {
    "np.round": (_round, (1, 2)),
    "np.clip": (np.clip, (3,)),
    **{
        f"np.{name}": (function, (function.nin,))
        for name, function in vars(np).items()
        if isinstance(function, np.ufunc)
        and function.signature is None
        and any(types in ("d->d", "dd->d", "d->?", "dd->?") for types in function.types)
    },
}
ARGUMENT_COUNTS = {
    **{name: counts for name, (_, counts) in ELEMENTWISE.items()},
    "np.where": (3,),
    "np.isin": (2,),
    "I": (1,),
    "lower": (1,),
}
# What to write for a function that is known from R or NumPy.
ADVICE = {
    **dict.fromkeys(("factor", "as.factor", "c"), "Write C(x) for categories, [1, 2] for a list."),
    **dict.fromkeys(("mean", "std", "sd", "scale"), "Write center(x) or standardize(x)."),
    **dict.fromkeys(("ns", "s", "rcs"), "Write cr(x, df=4) for a natural cubic spline."),
    "relevel": "Write C(x, Treatment(reference='level')).",
    "ifelse": "Write np.where(condition, a, b).",
    "offset": "Name the column in the option offset=.",
    "cbind": "Put the count of successes left of '~', and name the totals in the option trials=.",
}


def calculate(function: str, args: list[Any]) -> Any:
    """Arithmetic or an element-wise function on floats, or None if the function is neither."""
    with np.errstate(all="ignore"):
        if function in ARITHMETIC:
            return reduce(ARITHMETIC[function], args)
        return ELEMENTWISE[function][0](*args) if function in ELEMENTWISE else None
