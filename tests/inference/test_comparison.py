import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import glmlr


@pytest.fixture
def births(scratch):
    return pd.read_csv("data/birthwt.csv")


def test_table_matches_statsmodels(births):
    formulas = ["low ~ smoke", "low ~ smoke + C(race)", "low ~ 1"]
    table = glmlr.compare(*(glmlr.fit(formula, births) for formula in formulas))
    peers = [smf.logit(formula, births).fit(disp=False) for formula in formulas]
    assert table["formula"].tolist() == formulas
    expected = np.array([[len(peer.params), peer.llf, peer.aic, peer.bic] for peer in peers])
    assert table[["parameters", "loglik", "aic", "bic"]].to_numpy() == pytest.approx(expected)
    tests = table[["statistic", "df", "p_value"]]
    assert tests.iloc[0].isna().all()
    assert tests.iloc[2].tolist() == pytest.approx([peers[1].llr, 3, peers[1].llr_pvalue])


@pytest.mark.parametrize(
    ("first", "second", "df"),
    [
        ("race", "C(race)", 1),
        ("lwt", "bs(lwt, df=5)", 4),
        ("I(age + lwt)", "age + lwt", 1),
        ("I((age + 1990)**3)", "poly(age, 3)", 2),
        ("C(race)", "0 + C(race)", 0),
        ("age", "lwt + smoke", np.nan),
        ("np.log(lwt)", "poly(lwt, 4)", np.nan),
        ("bs(lwt, df=4)", "bs(lwt, df=5)", np.nan),
    ],
)
def test_nesting_is_by_column_space(births, first, second, df):
    table = glmlr.compare(*(glmlr.fit(f"low ~ {right}", births) for right in (first, second)))
    np.testing.assert_equal(table["df"][1], df)
    assert np.isnan(table["p_value"][1]) == (not df > 0)


def test_an_offset_is_nested_in_a_model_that_spans_it(births):
    fixed = glmlr.fit("low ~ age", births, offset="smoke")
    assert glmlr.compare(fixed, glmlr.fit("low ~ age + smoke", births))["df"][1] == 1
    assert np.isnan(glmlr.compare(fixed, glmlr.fit("low ~ age + lwt", births))["df"][1])


def test_many_repeated_rows_and_classes(births):
    data = pd.concat([births] * 200)
    models = [
        glmlr.fit(f"race ~ {right}", data, family="multinomial", reference=reference)
        for right, reference in [("smoke", 1), ("C(smoke) * low", 3)]
    ]
    row = glmlr.compare(*models).iloc[1]
    assert row["df"] == 4
    assert row["statistic"] == pytest.approx(models[0].deviance - models[1].deviance)


def test_the_same_rows_may_be_dropped_beforehand(births):
    births.loc[3, "age"] = np.nan
    small = glmlr.fit("low ~ lwt", births.dropna().reset_index())
    assert glmlr.compare(small, glmlr.fit("low ~ lwt + age", births))["df"][1] == 1


def test_equally_many_different_rows_are_refused(births):
    births.loc[3, "age"] = births.loc[4, "lwt"] = np.nan
    with pytest.raises(glmlr.InputError, match="different rows"):
        glmlr.compare(glmlr.fit("low ~ lwt", births), glmlr.fit("low ~ age", births))


@pytest.mark.parametrize(
    ("change", "options", "word"),
    [
        (lambda d: d[1:], {}, "different rows"),
        (lambda d: d.assign(low=d["ui"]), {}, "outcomes"),
        (lambda d: d.assign(lwt=d["lwt"].to_numpy()[::-1]), {}, "'lwt'"),
        (lambda d: d, {"event": 0}, "events"),
        (lambda d: d, {"weights": "age"}, "weights"),
        (lambda d: d, {"cluster": "lwt"}, "cluster"),
        (lambda d: d, {"sampling_weights": "age"}, "sampling_weights"),
        (lambda d: d, {"penalty": glmlr.Firth()}, "penalized"),
    ],
)
def test_refusals(births, change, options, word):
    other = glmlr.fit("low ~ lwt + smoke", change(births), **options)
    with pytest.raises(glmlr.InputError, match=word):
        glmlr.compare(glmlr.fit("low ~ lwt", births), other)
