"""Filter, scale, oversample and classify: all that is fitted inside each fold."""

import warnings
from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE, BorderlineSMOTE
from numpy.typing import NDArray
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

type Options = dict[str, Any]

SMOTE_NEIGHBOURS, DANGER_NEIGHBOURS = 5, 10
PLATT_FOLDS = 3
RANGES: dict[str, Options] = {
    "lr": {"C": stats.loguniform(1e-3, 1e3)},
    "knn": {"n_neighbors": stats.randint(3, 26)},
    "svm": {
        "kernel": ["linear", "rbf"],
        "C": stats.loguniform(1e-2, 1e3),
        "gamma": stats.loguniform(1e-4, 1),
    },
    "rf": {
        "n_estimators": stats.randint(100, 501),
        "max_depth": stats.randint(2, 13),
        "min_samples_leaf": stats.randint(1, 11),
    },
    "xgboost": {
        "n_estimators": stats.randint(50, 501),
        "max_depth": stats.randint(2, 9),
        "learning_rate": stats.loguniform(0.01, 0.3),
        "subsample": stats.uniform(0.5, 0.5),
        "colsample_bytree": stats.uniform(0.5, 0.5),
    },
    "nb": {"var_smoothing": stats.loguniform(1e-12, 1e-3)},
}


def selection_options(kind: str, trees: int) -> Options:
    """Return cautious settings, with which features are chosen before the search."""
    by_kind: dict[str, Options] = {
        "lr": {"C": 0.1},
        "knn": {"n_neighbors": 15},
        "rf": {"n_estimators": trees, "max_depth": 5, "min_samples_leaf": 5},
        "xgboost": {"n_estimators": trees, "max_depth": 2, "learning_rate": min(5 / trees, 0.3)},
    }
    return by_kind.get(kind, {})


def uncorrelated(values: NDArray, labels: NDArray, max_r2: float) -> list[int]:
    """Rank columns by their correlation with the label, and drop those too like an earlier one."""
    with warnings.catch_warnings(action="ignore"):  # A column may be wholly missing.
        centred = np.nan_to_num(values - np.nanmean(values, axis=0))
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
    units = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    kept: list[int] = []
    for column in np.argsort(-np.abs(units.T @ (labels - labels.mean())), kind="stable").tolist():
        if varies[column] and ((units[:, kept].T @ units[:, column]) ** 2 < max_r2).all():
            kept.append(column)
    return kept


def prepared(
    values: NDArray, labels: NDArray, borderline: bool, seed: int
) -> tuple[Pipeline, NDArray, NDArray]:
    """Return the fitted scaling, and scaled rows with as many of each class."""
    scaling = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()
    )
    scaled = scaling.fit_transform(values)
    few, many = sorted(np.bincount(labels, minlength=2))
    if few < 2 or few == many:
        return scaling, scaled, labels
    options = {"k_neighbors": min(SMOTE_NEIGHBOURS, few - 1), "random_state": seed}
    if borderline and len(labels) > DANGER_NEIGHBOURS:
        rows, classes = BorderlineSMOTE(**options).fit_resample(scaled, labels)
        if len(classes) > len(labels):  # It adds none if no row lies near the border.
            return scaling, rows, classes
    return scaling, *SMOTE(**options).fit_resample(scaled, labels)


def fitted_classifier(
    kind: str, options: Options, rows: NDArray, labels: NDArray, seed: int
) -> Any:
    match kind:
        case "lr":
            model = LogisticRegression(max_iter=1000, **options)
        case "knn":
            model = KNeighborsClassifier(min(options["n_neighbors"], len(rows)))
        case "svm":
            # A linear kernel with a large C may otherwise run for minutes.
            machine = SVC(max_iter=200 * len(rows), **options)
            folds = min(PLATT_FOLDS, np.bincount(labels).min())
            model = CalibratedClassifierCV(machine, cv=folds, ensemble=False)
        case "rf":
            model = RandomForestClassifier(random_state=seed, **options)
        case "xgboost":
            model = XGBClassifier(n_jobs=1, random_state=seed, **options)
        case _:
            model = GaussianNB(**options)
    with warnings.catch_warnings(action="ignore"):  # A draw that does not converge just scores low.
        return model.fit(rows, labels)
