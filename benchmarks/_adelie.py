"""adelie's side of a race, run by the Python of its own environment.

Started with the folder that holds the data, it fits one path for each line of JSON options that
it reads, saves the coefficients there, and answers with a line.
"""

import json
import sys
from pathlib import Path

import adelie
import numpy as np


def main() -> None:
    folder = Path(sys.argv[1])
    x, y, lams = (np.load(folder / f"{name}.npy") for name in ("x", "y", "lams"))
    x, state = np.asfortranarray(x), None
    print("ready", flush=True)
    for line in sys.stdin:
        if line.strip() == "save":
            np.save(folder / "coef.npy", np.column_stack([state.intercepts, state.betas.toarray()]))
        else:
            family, options = adelie.glm.binomial(y), json.loads(line)
            state = adelie.grpnet(
                x, family, lmda_path=lams, early_exit=False, progress_bar=False, **options
            )
        print("done", flush=True)


if __name__ == "__main__":
    main()
