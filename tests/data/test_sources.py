"""The same table gives the same fit from every kind of source."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import glmlr


@pytest.mark.parametrize("source", ["dict", "arrow", "csv", "xlsx", "parquet", "dta", "folder"])
def test_a_column_takes_precedence_over_a_constant_in_every_source(source, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(1, 9, (60, 2)), columns=["x", "k"])
    frame["y"] = random.integers(2, size=60)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    writers = {"xlsx": frame.to_excel, "parquet": frame.to_parquet, "dta": frame.to_stata}
    tables = {"dict": frame.to_dict("list"), "arrow": pa.table(frame), "folder": tmp_path}
    data = tables.get(source, tmp_path / f"rows.{source}")
    if source in writers:
        writers[source](data)
    model = glmlr.fit("y ~ I(x * k + c)", data, namespace={"k": 2, "c": 1})
    expected = glmlr.fit("y ~ I(x * k + 1)", frame)
    assert model.coef.tolist() == pytest.approx(expected.coef.tolist())


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "dta"])
def test_results_for_a_file_line_up_with_the_frame_that_pandas_reads(suffix, tmp_path):
    random, path = np.random.default_rng(1), tmp_path / f"rows.{suffix}"
    frame = pd.DataFrame({"x": random.normal(size=30).round(3), "y": random.integers(2, size=30)})
    frame.loc[4, "x"] = np.nan
    getattr(frame, "to_" + {"xlsx": "excel", "dta": "stata"}.get(suffix, suffix))(path)
    model, expected = glmlr.fit("y ~ x", path), glmlr.fit("y ~ x", frame)
    for found in (model.predict(), model.predict(path), expected.predict(path)):
        pd.testing.assert_series_equal(found, expected.predict())
    pd.testing.assert_frame_equal(model.diagnostics().rows, expected.diagnostics().rows)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "levels",
    [
        [*map(str, range(20_000, 20_030)), "12-10-15"],
        ["31/12/9999", "01/01/2024", "2024-01-02 10:00:00.123456789"],
    ],
)
def test_levels_that_look_like_dates_are_kept_apart(levels):
    data = {"g": levels * 4, "y": np.repeat([0, 1, 1, 1], len(levels))}
    assert len(glmlr.fit("y ~ C(g)", data).coef) == len(levels)


@pytest.mark.parametrize("codes", [(7, 9_999_999_999), (7, 12_345_678_901)])
def test_numbers_in_a_workbook_match_levels_that_were_text(codes, tmp_path):
    frame = pd.DataFrame({"g": codes * 4, "y": [0, 1, 1, 0, 0, 1, 0, 1]})
    frame.to_excel(tmp_path / "rows.xlsx", index=False)
    model = glmlr.fit("y ~ C(g)", frame.astype({"g": str}))
    assert model.predict(tmp_path / "rows.xlsx").tolist() == pytest.approx([0.25, 0.75] * 4)
