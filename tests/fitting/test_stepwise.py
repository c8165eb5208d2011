import numpy as np
import pandas as pd
import pytest

import glmlr


@pytest.fixture
def births(scratch):
    return pd.read_csv("data/birthwt.csv")


@pytest.mark.parametrize(
    ("right", "criterion", "terms", "aic"),
    [
        ("(age + lwt + smoke + ht + C(race))**2", "aic", "lwt smoke ht C(race)", 220.2474161),
        ("(age + lwt + smoke + ht + C(race))**2", "bic", "lwt ht", 227.1420917),
        ("0 + C(race) + C(ui) + ftv + lwt", "aic", "C(race) C(ui) lwt", 229.5057024),
        ("age + lwt + C(race):smoke + ftv + ht", "aic", "lwt ht C(race):smoke", 225.7250117),
    ],
)
def test_choice_matches_r(births, right, criterion, terms, aic):
    model = glmlr.stepwise(f"low ~ {right}", births, criterion)
    assert set(model.terms) == set(terms.split())
    assert model.aic == pytest.approx(aic)


@pytest.mark.parametrize("options", [{}, {"family": "multinomial"}, {"cov": "HC1"}])
@pytest.mark.parametrize("right", ["age + lwt + smoke + C(race) + ui", "0 + C(ftv > 0) + C(ui)"])
def test_no_single_move_improves_the_result(births, right, options):
    model = glmlr.stepwise(f"low ~ {right}", births, **options)
    for term in glmlr.fit(f"low ~ {right}", births).terms:
        if terms := set(model.terms) ^ {term}:
            other = " + ".join(["0" if right[0] == "0" else "1", *terms])
            assert glmlr.fit(f"low ~ {other}", births, **options).aic > model.aic


@pytest.mark.parametrize("seed", range(5))
def test_skipping_hopeless_moves_changes_no_choice(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(150, 5)) + 1.5 * random.normal(size=(150, 1))
    data = pd.DataFrame(x, columns=list("abcde"))
    data["y"] = random.logistic(size=150) < x @ random.normal(scale=0.3, size=5)

    def aic(terms):
        return glmlr.fit("y ~ " + " + ".join(["1", *terms]), data).aic

    kept = set("abcde")
    while aic(best := min((kept ^ {term} for term in "abcde"), key=aic)) < aic(kept):
        kept = best
    assert set(glmlr.stepwise("y ~ .", data).terms) == kept


def test_an_interaction_keeps_its_parts():
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 400))
    data = {"a": a, "b": b, "c": c, "y": random.logistic(size=400) < 2 * a * b}
    assert set(glmlr.stepwise("y ~ a * b * c", data, "bic").terms) == {"a", "b", "a:b"}


def test_rows_stay_fixed_and_dropped_variables_are_not_needed(births):
    births.loc[::10, "ftv"] = np.nan
    formula, namespace = "low ~ poly(lwt, 1) + smoke + half(ftv)", {"half": lambda x: x / 2}
    model = glmlr.stepwise(formula, births, namespace=namespace)
    direct = glmlr.fit(model.formula, births.dropna())
    assert model.n_rows == 170
    assert model.coef.tolist() == pytest.approx(direct.coef.tolist())
    model.save("model.json")
    new = {"lwt": [120], "smoke": [1]}
    assert glmlr.load("model.json").predict(new)[0] == pytest.approx(direct.predict(new)[0])


def test_the_later_of_two_copies_goes(births):
    assert glmlr.stepwise("low ~ lwt + copy", births.assign(copy=births["lwt"])).terms == ["lwt"]


def test_everything_can_go(births):
    assert glmlr.stepwise("low ~ ftv", births).formula == "low ~ 1"


def test_a_separating_term_stays(births):
    data = births.assign(marker=births["low"] * births["ui"])
    with pytest.warns(glmlr.SeparationWarning):
        assert "marker" in glmlr.stepwise("low ~ ftv + marker + lwt", data).terms


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"criterion": "cp"}, "criterion"),
        ({"penalty": glmlr.Firth()}, "penalty"),
        ({"penalty": glmlr.Lasso()}, "penalty"),
        ({"cluster": "age"}, "cluster"),
        ({"sampling_weights": "age"}, "sampling_weights"),
    ],
)
def test_refusals(births, options, word):
    with pytest.raises(glmlr.InputError, match=word):
        glmlr.stepwise("low ~ lwt", births, **options)
