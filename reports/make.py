"""Write the worked examples in this folder: python reports/make.py"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

import glmlr

HERE = Path(__file__).resolve().parent
DATA = HERE.parent / "data"

BIRTH_LABELS = {
    "low": "Low birth weight",
    "age": "Mother's age (years)",
    "lwt": "Mother's weight (lb)",
    "race": "Race",
    "smoke": "Smoked in pregnancy",
    "ht": "Hypertension",
    "ptl": "Earlier premature labours",
}


def births() -> pd.DataFrame:
    """With words for the codes. The first category is the reference."""
    data = pd.read_csv(DATA / "birthwt.csv")
    data["race"] = pd.Categorical.from_codes(data["race"] - 1, ["white", "black", "other"])
    for name in ("low", "smoke", "ht"):
        data[name] = pd.Categorical.from_codes(data[name], ["no", "yes"])
    return data


def birthwt() -> None:
    model = glmlr.fit("low ~ age + lwt + smoke + ht + race", births())
    validation = model.validate("bootstrap")
    for name in ("birthwt.html", "birthwt.md"):
        model.report(
            HERE / name,
            title="Risk factors for low birth weight",
            labels=BIRTH_LABELS,
            per={"age": 5, "lwt": 10},
            validation=validation,
        )


def firth() -> None:
    """One mother had three premature labours, so the ordinary fit is separated."""
    model = glmlr.fit("low ~ C(ptl) + lwt + smoke", births(), penalty=glmlr.Firth())
    title = "Premature labours and low birth weight, by Firth's method"
    model.report(HERE / "firth.html", title=title, labels=BIRTH_LABELS, per={"lwt": 10})


def rings() -> None:
    formula = "outer ~ poly(x1, x2, degree=4)"
    model = glmlr.fit(formula, DATA / "rings.csv", penalty=glmlr.Ridge())
    title = "Two rings, told apart by a penalized polynomial"
    model.report(HERE / "rings.html", title=title, validation=model.validate())


def penguins() -> None:
    formula = "species ~ bill_length_mm + flipper_length_mm"
    model = glmlr.fit(formula, DATA / "penguins.csv", family="multinomial")
    labels = {"bill_length_mm": "Bill length (mm)", "flipper_length_mm": "Flipper length (mm)"}
    title = "Penguin species from bill and flipper"
    model.report(HERE / "penguins.html", title=title, labels=labels, validation=model.validate())


def picture() -> None:
    """The top of the first report, for the README."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        print("birthwt.png is left as it is: it needs chromium or google-chrome on the PATH.")
        return
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --hide-scrollbars --window-size=900,1330"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"  # without which it will not start as root
    with tempfile.TemporaryDirectory() as profile:
        files = [f"--user-data-dir={profile}", f"--screenshot={HERE / 'birthwt.png'}"]
        page = (HERE / "birthwt.html").as_uri()
        subprocess.run([browser, *flags.split(), *files, page], check=True, capture_output=True)


if __name__ == "__main__":
    for make in (birthwt, firth, rings, penguins, picture):
        make()
