"""Writes assay.csv and unknowns.csv: a simulated assay of two drugs."""

from pathlib import Path

import numpy as np
import pandas as pd

EC50 = {"A": 2.0, "B": 5.0}
random = np.random.default_rng(3)


def measured(drug: pd.Series, dose: pd.Series) -> pd.Series:
    effect = 4 + 92 / (1 + (drug.map(EC50) / dose) ** 1.3)
    return (effect + random.normal(0, 2.5, len(dose))).round(1)


doses = np.repeat([0.1, 0.3, 1, 3, 10, 30, 100], 3)
assay = pd.DataFrame({"drug": np.repeat([*EC50], len(doses)), "dose": np.tile(doses, 2)})
assay["effect"] = measured(assay.drug, assay.dose)
assay.to_csv(Path(__file__).with_name("assay.csv"), index=False)

unknowns = pd.DataFrame({"sample": [*"ppqqrr"], "drug": [*"AABBAA"]})
unknowns["effect"] = measured(unknowns.drug, pd.Series([1.5, 1.5, 8, 8, 70, 70]))
unknowns.to_csv(Path(__file__).with_name("unknowns.csv"), index=False)
