import dataclasses
import math
from pathlib import Path

import docx
import lxml.html
import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure as Canvas

import glmlr
from glmlr.report import figures
from glmlr.report.document import Code, Figure, Heading, Table
from glmlr.report.study import compose
from glmlr.report.view import View
from glmlr.report.writers import text

pytestmark = pytest.mark.filterwarnings("ignore::glmlr.GlmlrWarning")

DATA = Path(__file__).parents[2] / "data"
BIRTHS = pd.read_csv(DATA / "birthwt.csv").assign(
    clinic=np.arange(189) % 40, n=1 + np.arange(189) % 3, shift=np.arange(189) % 2 / 2
)
FORMULA = "low ~ age + smoke + C(race)"


def fitted(formula=FORMULA, data=BIRTHS, **options):
    return glmlr.fit(formula, data, **options)


def content(model, validation=None, crosscheck=False, figures=False, **view):
    return compose(View(model._fit, **view), validation, crosscheck, figures)


def words(document):
    printed = (block.text if isinstance(block, Heading) else block for block in document)
    lines = [line for code in blocks(document, Code) for line in code.lines]
    return " ".join(text.render(*printed, *lines).split())


def blocks(document, kind):
    return [block for block in document if isinstance(block, kind)]


def table(document, title):
    (found,) = (block for block in blocks(document, Table) if block.title.startswith(title))
    titles = [column.title for column in found.columns]
    return {row.label: dict(zip(titles, row.cells, strict=True)) for row in found.rows}


def test_the_sections_come_in_order():
    headings = blocks(content(fitted("low ~ age + C(ptl)")), Heading)
    assert [heading.text for heading in headings] == [
        *["Sample", "Warnings", "Odds ratios", "What the effects mean"],
        *["Performance", "Methods", "Coefficients"],
    ]


def test_crude_and_adjusted_ratios_and_term_tests_are_statsmodels():
    rows = table(content(fitted(), labels={"age": "Age"}, per={"age": 10}, level=0.9), "Odds")
    formulas = FORMULA, "low ~ age", "low ~ age + smoke"
    whole, alone, without_race = (smf.logit(f, BIRTHS).fit(disp=False) for f in formulas)
    for peer, kind in [(whole, "Adjusted"), (alone, "Crude")]:
        expected = np.exp(10 * np.r_[peer.params["age"], peer.conf_int(0.1).loc["age"]])
        assert rows["Age, per 10"][f"{kind} OR (90% CI)"].values == pytest.approx(expected)
    # On two degrees of freedom, the χ² tail is exp(−χ²/2).
    assert rows["race"]["p for term"].values == pytest.approx(
        [math.exp(without_race.llf - whole.llf)]
    )
    assert rows["2"]["Events/n"].text == "11/26"


def test_terms_that_share_a_variable_are_tested_in_their_own_table():
    document = content(fitted("low ~ age * smoke"))
    assert list(table(document, "Tests")) == ["age", "smoke", "age:smoke"]
    assert "p for term" not in words(document) and "1, at age = 23" in table(document, "Odds")


def test_crude_ratios_need_a_term_to_themselves():
    none, some = (words(content(fitted(f"low ~ poly(age, lwt){more}"))) for more in ("", "+ smoke"))
    assert "Crude OR" not in none and "no variable has a term to itself" in none
    assert "Crude OR" in some and "no term to itself has no crude ratio" in some


def test_the_confusion_table_does_not_depend_on_the_scale_of_sampling_weights():
    plain = table(content(fitted()), "Confusion")
    weighted = fitted(data=BIRTHS.assign(share=1 / 189), sampling_weights="share")
    assert table(content(weighted), "Confusion") == plain


def test_the_methods_name_the_event_and_the_variables():
    said = words(content(fitted(), labels={"low": "Light", "age": "Age"}))
    assert "The odds of Light = 1 were modelled on Age, smoke and race." in said


def test_the_parts_of_a_long_forest_share_an_axis_and_keep_variables_whole():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice(list("abcd"), (900, 9))).add_prefix("g")
    model = fitted("y ~ .", data.assign(y=rng.random(900) < 0.2 + 0.5 * (data["g0"] == "b")))
    first, second = (Canvas().subplots() for _ in range(2))
    sketches = figures.forest(View(model._fit), model.odds_ratios())
    for sketch, ax in zip(sketches, (first, second), strict=True):
        sketch.plot(ax)
    assert first.get_xlim() == second.get_xlim()
    assert sorted(len(ax.get_yticklabels()) for ax in (first, second)) == [4 * 5, 5 * 5]


def test_dropped_rows_show_their_own_event_rate():
    data = BIRTHS.assign(age=BIRTHS["age"].mask(BIRTHS["ht"] == 1))
    rows = table(content(fitted(data=data), labels={"age": "Age"}), "Rows")
    assert [cell.text for cell in rows["Used"].values()] == ["177", "52 (29.4%)"]
    assert [cell.text for cell in rows["lacking Age"].values()] == ["12", "7 (58.3%)"]


@pytest.mark.parametrize("options", [{}, {"offset": "shift"}, {"penalty": glmlr.Lasso(0.03)}])
def test_the_equation_gives_the_models_log_odds(options):
    model = fitted("low ~ age + lwt + smoke + ftv", **options)
    (equation,) = blocks(content(model), Code)
    formula = " ".join(equation.lines).replace("×", "*").replace("−", "-").removeprefix("η =")
    expected = model.predict(kind="log_odds").to_numpy()
    assert BIRTHS.eval(formula).to_numpy() == pytest.approx(expected, abs=1e-5)


KINDS = {
    "weights": ({"weights": "n"}, ["of 378 observations", "number of observations given by n"], []),
    "trials": ({"trials": "n"}, ["of 378 trials", "Observed event"], []),
    "sampling": ({"sampling_weights": "n"}, ["design-based", "Counts are weighted"], ["AIC"]),
    "cluster": ({"cluster": "clinic"}, ["40 clusters", "39 degrees of freedom"], ["AIC"]),
    "robust": ({"cov": "HC3"}, ["sandwich estimates (HC3)"], ["likelihood ratio"]),
    "firth": ({"penalty": glmlr.Firth()}, ["profile penalized likelihood", "FLIC"], ["AIC"]),
    "lasso": ({"penalty": glmlr.Lasso(0.06)}, ["λ = 0.06", "not selected"], ["Crude", "p for"]),
    "tuned": ({"penalty": glmlr.Ridge()}, ["chosen by 10-fold cross-validation"], ["Std. error"]),
    "separated": ({"formula": "low ~ age + C(ptl)"}, ["0 (separated)", "no fitted equation"], []),
    "aliased": ({"formula": "low ~ smoke + age + I(2 * age)"}, ["I(2 * age) aliased"], []),
    "null": ({"formula": "low ~ 1"}, ["no variables"], ["Odds ratios"]),
    "unconverged": ({"solver": glmlr.GradientDescent(0.01, 3)}, ["not reach the optimum"], []),
    "multinomial": (
        {"formula": "race ~ age + smoke", "family": "multinomial"},
        ["for race = 3 against 1", "η(1) = 0", "Tests of whole terms"],
        [],
    ),
}


@pytest.mark.parametrize(("options", "present", "absent"), KINDS.values(), ids=KINDS)
def test_each_kind_of_fit_says_what_holds_for_it(tmp_path, options, present, absent):
    model = fitted(**options)
    said = words(content(model, crosscheck=True))
    assert [phrase for phrase in present if phrase not in said] == []
    assert [phrase for phrase in [*absent, " nan", "None"] if phrase in said] == []
    model.save(tmp_path / "model.json")
    said = words(content(glmlr.load(tmp_path / "model.json"), crosscheck=True))
    assert "loaded without" in said and "Crude" not in said and "AUC" not in said


@pytest.mark.parametrize("kind", ["separated", "unconverged", "tuned"])
def test_awkward_fits_keep_their_figures(kind):
    document = content(fitted(**KINDS[kind][0]), figures=True)
    assert len(blocks(document, Figure)) >= 4


def test_stepwise_selection_is_owned_up_to():
    said = words(content(glmlr.stepwise("low ~ age + lwt + smoke + ftv", BIRTHS)))
    assert "stepwise selection on AIC, starting from low ~ age + lwt + smoke + ftv" in said


def test_a_dask_fit_has_all_but_what_needs_the_rows_in_memory():
    dask = pytest.importorskip("dask.dataframe")
    here, there = (content(fitted(data=d)) for d in (BIRTHS, dask.from_pandas(BIRTHS, 3)))
    before, _, after = words(there).partition("Performance")
    assert words(here).startswith(before) and "Dask holds them" in after


def test_validated_performance_stands_beside_the_apparent():
    model = fitted()
    validation = model.validate()
    auc = table(content(model, validation), "Measures")["AUC (95% CI)"]
    assert auc["Validated"].values[0] == validation.auc < auc["Apparent"].values[0]
    assert "not validated" in words(content(model))
    with pytest.raises(glmlr.InputError, match="another model"):
        content(fitted("low ~ age"), validation)


def test_a_failed_cross_check_is_a_warning():
    model = fitted()
    failed = dataclasses.replace(model.crosscheck(), verdict="disagrees", summary="They differ.")
    assert "Warning: The cross-check failed. They differ." in words(content(model, None, failed))
    with pytest.raises(glmlr.InputError, match="another model"):
        content(fitted("low ~ age"), None, failed)


def test_a_wide_lasso_reports_what_it_selected():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(100, 500))).add_prefix("x")
    model = fitted("y ~ .", data.assign(y=data["x499"] > 0), penalty=glmlr.Lasso(0.2))
    document = content(model)
    assert list(table(document, "Odds")) == ["x499, per 1"]
    assert list(table(document, "Coefficients")) == ["Intercept", "x499"]


def test_a_report_holds_no_rows_and_does_not_grow_with_them(tmp_path):
    def report(rows):
        rng = np.random.default_rng(0)
        data = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"]).rename(
            "patient {}".format
        )
        data["y"] = data["a"] + rng.logistic(size=rows) > 0
        return (
            fitted("y ~ a + b", data)
            .report(tmp_path / "r.html", crosscheck=False)
            .read_text("utf-8")
        )

    small, large = report(1_000), report(100_000)
    assert len(large) < 1.1 * len(small) and "patient" not in small
    sources = lxml.html.fromstring(large).xpath("//@src | //@href")
    assert sources and all(source.startswith("data:image/png") for source in sources)


def test_the_suffix_chooses_the_format(tmp_path):
    model, label = fitted("low ~ smoke"), "<b>$x^$|=\x1b"
    word, sheets, markdown = (
        model.report(tmp_path / name, labels={"smoke": label}, crosscheck=False)
        for name in ("r.DOCX", "r.xlsx", "r.md")
    )
    assert docx.Document(word).tables[0].cell(1, 0).text == r"<b>$x^$|=\x1b"
    ratio = list(openpyxl.load_workbook(sheets).worksheets[1].values)[4][:4]
    assert ratio == ("1", 30, 74, pytest.approx(30 / 44 / (29 / 86)))
    assert "| 30/74 | 2.02 (1.08 to 3.78) |" in markdown.read_text("utf-8")
    assert {file.name for file in tmp_path.iterdir()} == {"r.DOCX", "r.xlsx", "r.md", "r_files"}


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("r.pdf", {}, r"\.html, \.md, \.docx or \.xlsx"),
        ("nowhere/r.html", {}, "does not exist"),
        ("r.html", {"labels": ["age"]}, "dict"),
        ("r.html", {"labels": {"age": 3}}, r"labels\['age'\] must be some text"),
        ("r.html", {"labels": {"age": "smoke"}}, "its own label"),
        ("r.html", {"title": 5}, "title must be some text"),
        ("r.html", {"per": {"agee": 10}}, "Did you mean 'age'"),
        ("r.html", {"level": 95}, "between 0 and 1"),
        ("r.html", {"validation": True}, r"result of validate\(\)"),
        ("r.html", {"crosscheck": "yes"}, "True, False"),
    ],
)
def test_bad_arguments_are_refused_and_write_nothing(tmp_path, name, arguments, message):
    with pytest.raises(glmlr.InputError, match=message):
        fitted().report(tmp_path / name, **arguments)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "r.xlsx").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(glmlr.InputError, match="No space left"):
        fitted().report(tmp_path / "r.xlsx", crosscheck=False)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
