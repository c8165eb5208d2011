"""Every kind of result, against R's on public data."""

import json
from pathlib import Path

import pandas as pd
import pytest

import glmlr

HERE = Path(__file__).parent
CASES = json.loads((HERE / "cases.json").read_text())
PENALTIES = {
    "ridge": glmlr.Ridge,
    "lasso": glmlr.Lasso,
    "elastic_net": glmlr.ElasticNet,
    "firth": glmlr.Firth,
}

pytestmark = pytest.mark.filterwarnings("ignore:There are only")


def fitted(case):
    options = dict(case["options"])
    if settings := dict(options.get("penalty", {})):
        options["penalty"] = PENALTIES[settings.pop("kind")](**settings)
    folder = HERE.parents[1] if case["data"] == "birthwt.csv" else HERE
    data = pd.read_csv(folder / "data" / case["data"])
    call = glmlr.stepwise if case["kind"] == "stepwise" else glmlr.fit
    return call(case["formula"], data, **options)


def answer(model, name, want):
    """glmlr's result, in the shape in which R's is stored."""
    match name:
        case "coef" | "se":
            return getattr(model, name).to_dict()
        case "fitted":
            first = model.predict()[:10]
            return first.to_dict("list") if isinstance(want, dict) else first.tolist()
        case "ci":
            return model.coefficients(ci="profile")[["conf_low", "conf_high"]].T.to_dict("list")
        case "lr" | "ame":
            table = model.anova() if name == "lr" else model.marginal_effects()
            return table[list(next(iter(want.values())))].to_dict("index")
        case "odds_ratio":
            return [row | contrast(model, row) for row in want]
        case "auc" | "auc_ci" | "brier" | "log_loss":
            return getattr(model.evaluate(), name)
    return getattr(model, name)


def contrast(model, row):
    got = model.odds_ratio(row["variable"], row["from"], row["to"], at=row.get("at") or {})
    return {"estimate": got["estimate"], "ci_low": got["conf_low"], "ci_high": got["conf_high"]}


def flat(value, path=()):
    if not isinstance(value, dict | list | tuple):
        return {} if isinstance(value, str) else {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flat(item, (*path, key)).items()}


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_equals_r(case):
    model = fitted(case)
    for name, want in case["expect"].items():
        got = answer(model, name, want)
        if name == "terms":
            assert set(got) == set(want)
        else:
            assert flat(got) == pytest.approx(flat(want), rel=2e-5, abs=1e-9), name


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_the_crosscheck_finds_no_fault(case):
    model = fitted(case)
    if "penalty" in case["options"] and model.penalty != glmlr.Firth():
        allowed = {"not_comparable"} if model.event is None else {"agrees", "glmlr_optimal"}
    else:
        weighted_classes = model.event is None and "weights" in case["options"]
        allowed = {"not_comparable" if weighted_classes else "agrees"}
    assert model.crosscheck().verdict in allowed
