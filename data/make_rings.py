"""Write rings.csv beside this file: two noisy concentric rings, one for each class."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 400
# The radii are 1 and 2, so the best boundary errs on Φ(−0.5 / NOISE), about 2%, of points.
NOISE = 0.24

rng = np.random.default_rng(0)
outer = rng.permutation(ROWS) % 2
radius = 1 + outer + rng.normal(0, NOISE, ROWS)
angle = rng.uniform(0, 2 * np.pi, ROWS)
rings = pd.DataFrame({"x1": radius * np.cos(angle), "x2": radius * np.sin(angle), "outer": outer})
rings.round(3).to_csv(Path(__file__).with_name("rings.csv"), index=False, lineterminator="\n")
