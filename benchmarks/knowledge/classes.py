"""Six tables with a yes-or-no target, split 75/25, beside two standard classifiers."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from paratope import SymbolicClassifier

SPLITS = 2


def classes(data: Path, seed: int, settings: dict, only: str) -> Iterator[str]:
    results, sizes = [], []
    for path in (p for p in sorted((data / "classes").glob("*.csv")) if re.search(only, p.stem)):
        X = pd.read_csv(path)
        y = X.pop("target")
        for split in range(SPLITS):
            seen, unseen, known, wanted = train_test_split(
                X, y, stratify=y, random_state=seed + split
            )
            models = {
                "Paratope": SymbolicClassifier(**settings),
                "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)),
                "boosting": GradientBoostingClassifier(random_state=0),
            }
            line = path.stem
            for name, model in models.items():
                chances = pd.Series(model.fit(seen, known).predict_proba(unseen)[:, 1]).fillna(0.5)
                auc, loss = roc_auc_score(wanted, chances), log_loss(wanted, chances)
                results.append({"model": name, "AUC": auc, "log loss": loss})
                line += f", {name} {auc:.3f}"
            sizes.append(models["Paratope"].formula_.size)
            yield f"{line}, {sizes[-1]} nodes: {models['Paratope'].formula_}"
    yield pd.DataFrame(results).groupby("model").mean().round(4).to_string()
    yield f"median size: {pd.Series(sizes).median()}"
