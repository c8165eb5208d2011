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
