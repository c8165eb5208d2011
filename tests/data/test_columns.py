"""However a column is stored, it gives the plain column's fit, or a message."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import glmlr
from glmlr.data.columns import to_clusters
from glmlr.data.table import Table
from glmlr.errors import InputError

DATA = pd.DataFrame({"y": [0, 0, 1, 0, 1, 1, 0, 1, 1, 1], "x": [1, 1, 1, 2, 2, 2, 3, 3, 3, 3]})
DAYS = pd.Timestamp("2024-01-30") + pd.to_timedelta(DATA["x"], "D")


def assert_same(model, expected):
    np.testing.assert_allclose(model.coef, expected.coef)


@pytest.mark.parametrize(
    "x",
    [
        DATA["x"].map({1: Decimal(1), 2: 2.0, 3: Fraction(3)}),
        pd.Series(map(Decimal, DATA["x"]), dtype=pd.ArrowDtype(pa.decimal128(5, 1))),
    ],
)
def test_numbers_of_any_type_are_numbers(x):
    assert_same(glmlr.fit("y ~ x", DATA.assign(x=x)), glmlr.fit("y ~ x", DATA))


@pytest.mark.parametrize("name", ["*", "^x$", "(weight)", "(cluster)"])
def test_no_name_is_special(name):
    table = pl.from_pandas(DATA).rename({"x": name})
    model, expected = glmlr.fit(f"y ~ `{name}`", table), glmlr.fit("y ~ x", DATA)
    assert_same(model, expected)
    np.testing.assert_allclose(model.se, expected.se)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
@pytest.mark.parametrize("condition", ["x > 0.2", "0.2 < x", "x == 0.3", "x not in [0.1, 0.2]"])
def test_float32_meets_a_constant_in_float32(dtype, condition):
    model = glmlr.fit(f"y ~ I({condition})", DATA.assign(x=(DATA["x"] / 10).astype(dtype)))
    assert model.coef.iloc[1] == pytest.approx(np.log(3))


@pytest.mark.parametrize("days", [DAYS, DAYS.dt.date, DAYS.dt.strftime("%Y-%m-%d")])
def test_dates_are_categories_only_when_asked(days):
    data = DATA.assign(x=days)
    for formula in ("y ~ x", "y ~ .", "y ~ I(x > 0)"):
        with pytest.raises(InputError, match="'x' holds dates"):
            glmlr.fit(formula, data)
    model = glmlr.fit("y ~ C(x)", data)
    assert model.coef["C(x)[T.2024-02-02]"] == pytest.approx(np.log(6))
    assert model.predict({"x": ["2024-01-31"]}).iloc[0] == pytest.approx(1 / 3)


def test_arrow_string_views_are_text():
    text = [None, *"abbcacabc"]
    views = DATA.assign(g=pd.arrays.ArrowExtensionArray(pa.array(text, pa.string_view())))
    expected = glmlr.fit("y ~ g", DATA.assign(g=text))
    assert_same(glmlr.fit("y ~ g", views), expected)
    np.testing.assert_allclose(expected.predict(views), expected.predict(DATA.assign(g=text)))
    assert to_clusters("g", views["g"]).codes.tolist() == [-1, 0, 1, 1, 2, 0, 2, 0, 1, 2]


def test_a_wide_frame_keeps_each_columns_values_and_type():
    types = ["float64", "float32", "int8", "Float64"] * 20 + ["uint8", "bool", "category"]
    frame = pd.DataFrame(np.arange(249).reshape(3, -1) % 100).add_prefix("x")
    frame = frame.astype(dict(zip(frame, types, strict=True)))
    names, before = list(frame)[:0:-1], frame.copy()
    table = Table.from_frame(frame, names)
    frame.iloc[0, :80] = 1
    assert list(table.stored) == names
    assert [table.stored[f"x{at}"].dtype for at in (4, 5, 6)] == types[:3]
    for name in names:
        np.testing.assert_array_equal(table.numbers(name), before[name].astype(float))


def test_a_polars_type_that_arrow_lacks():
    with pytest.raises(InputError, match="Int128"):
        glmlr.fit("y ~ x", pl.from_pandas(DATA).cast({"x": pl.Int128}))


def test_weights_may_be_booleans_or_categories():
    expected = glmlr.fit("y ~ 1", DATA, weights="x")
    assert_same(glmlr.fit("y ~ 1", DATA.astype({"x": "category"}), weights="x"), expected)
    chosen = glmlr.fit("y ~ 1", DATA.assign(w=DATA["x"] == 3), weights="w")
    assert chosen.coef.iloc[0] == pytest.approx(np.log(3))


def test_a_cluster_is_one_whether_number_or_text():
    clusters = to_clusters("id", pd.Series([7, "7", 8.0, None, "8", "a", "A"]))
    assert clusters.codes.tolist() == [0, 0, 1, -1, 1, 2, 3]
    assert [type(level) for level in to_clusters("id", pd.Series([7, 7])).levels] == [int]


@pytest.mark.parametrize(
    ("formula", "columns", "options", "message"),
    [
        ("y ~ C(x)", {"x": DATA["x"].map({1: 5, 2: 2**60, 3: 2**60 + 1})}, {}, "too long"),
        ("y ~ x", {"x": pd.Series([10**400] * 10, dtype=object)}, {}, "too large"),
        ("y ~ x", {"id": [[1]] * 10}, {"cluster": "id"}, "containers"),
        ("y ~ x", {"y": DATA["y"] + 1}, {"event": "yes"}, "'yes' is not a value"),
        ("y ~ x", {"y": DATA["y"] + 1}, {"event": True}, "True is not a value"),
    ],
)
def test_refusals(formula, columns, options, message):
    with pytest.raises(InputError, match=message):
        glmlr.fit(formula, DATA.assign(**columns), **options)


def test_signed_text_is_an_outcome_of_numbers():
    assert glmlr.fit("y ~ x", DATA.assign(y=DATA["y"].map({0: "-1", 1: "+1"}))).event == "+1"
