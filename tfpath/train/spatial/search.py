"""Choosing each classifier's features and settings, and the ensemble, on training patients."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import ParameterSampler, StratifiedKFold
from sklearn.pipeline import Pipeline

from tfpath.cohort.feature_table import Family
from tfpath.stats.classification import roc_auc
from tfpath.tasks.spatial.ensemble import patient_means
from tfpath.train.spatial import pipeline
from tfpath.train.spatial.pipeline import Options
from tfpath.train.spatial.settings import SpatialSettings

# From the middle outwards, so that ties go to the most even mix.
WEIGHTS = sorted(np.arange(101) / 100, key=lambda weight: abs(weight - 0.5))


class Choice(NamedTuple):
    """`held_out` has each training patient's probability, from the folds that left them out."""

    kind: str
    columns: tuple[int, ...]
    options: Options
    held_out: NDArray
    auc: float


class Mix(NamedTuple):
    spatial: Choice
    clinical: Choice | None
    spatial_weight: float
    auc: float


@dataclass(frozen=True)
class Search:
    """One kind of classifier on one family. `labels` are by patient, and so are the folds."""

    kind: str
    family: Family
    labels: NDArray
    borderline: bool
    settings: SpatialSettings

    def run(self) -> Choice:
        settings = self.settings
        seeds = range(settings.seed, settings.seed + settings.repeats)
        (columns, _), *_ = Counter(map(self._select, seeds)).most_common(1)
        draws = ParameterSampler(
            pipeline.RANGES[self.kind], settings.draws, random_state=settings.seed
        )
        usual = pipeline.selection_options(self.kind, 200)
        plain = [{name: np.asarray(value).item() for name, value in of.items()} for of in draws]
        # New folds, so that the score is not the very one that chose the features.
        tried = (self._crossed(columns, options, seeds.stop) for options in [usual, *plain])
        return max(tried, key=lambda choice: choice.auc)

    def fit(
        self, columns: Sequence[int], options: Options, rows: NDArray | slice
    ) -> tuple[list[int], Pipeline]:
        """Return the columns that pass the filter on these rows, and a model of those."""
        settings, labels = self.settings, self.labels[self.family.owners[rows]]
        values = self.family.values[:, columns][rows]
        kept = sorted(pipeline.uncorrelated(values, labels, settings.max_correlation_r2)) or [0]
        scaling, *balanced = pipeline.prepared(
            values[:, kept], labels, self.borderline, settings.seed
        )
        model = pipeline.fitted_classifier(
            self.kind, options, balanced[0], balanced[1], settings.seed
        )
        return [columns[index] for index in kept], Pipeline([*scaling.steps, ("classifier", model)])

    def _crossed(self, columns: tuple[int, ...], options: Options, seed: int) -> Choice:
        family, shares = self.family, np.zeros(len(self.family.owners))
        count = min(self.settings.folds, np.bincount(self.labels).min())
        dealer = StratifiedKFold(count, shuffle=True, random_state=seed)
        for _, patients in dealer.split(self.labels, self.labels):
            left_out = np.isin(family.owners, patients)
            kept, model = self.fit(columns, options, ~left_out)
            with np.errstate(all="ignore"):  # Naive Bayes divides by a constant column's variance.
                said = model.predict_proba(family.values[:, kept][left_out])[:, 1]
            shares[left_out] = np.nan_to_num(said, nan=0.5)
        held_out = patient_means(shares, family.weights, family.owners)
        return Choice(
            self.kind, columns, options, held_out, roc_auc(self.labels == 1, held_out) or 0
        )

    def _select(self, seed: int) -> tuple[int, ...]:
        """Add the feature that most raises the AUC. Return the best size, the smaller on ties."""
        settings, family = self.settings, self.family
        pool = pipeline.uncorrelated(
            family.values, self.labels[family.owners], settings.max_correlation_r2
        )
        pool = pool[: settings.candidates] or [0]
        options = pipeline.selection_options(self.kind, settings.selection_trees)

        @functools.cache
        def auc(columns: tuple[int, ...]) -> float:
            return self._crossed(columns, options, seed).auc

        best: dict[int, tuple[int, ...]] = {}
        chosen: tuple[int, ...] = ()
        while len(chosen) < min(settings.max_features, len(pool)):
            chosen = max((tuple(sorted((*chosen, of))) for of in pool if of not in chosen), key=auc)
            best[len(chosen)] = chosen = max(best.get(len(chosen), chosen), chosen, key=auc)
            while settings.floating and len(chosen) > 2:
                fewer = max(itertools.combinations(chosen, len(chosen) - 1), key=auc)
                if auc(fewer) <= auc(best[len(fewer)]):
                    break
                best[len(fewer)] = chosen = fewer
            if len(chosen) >= len(max(best.values(), key=auc)) + settings.patience:
                break
        return max(best.values(), key=auc)


def mixes(spatial: list[Choice], clinical: list[Choice], labels: NDArray) -> list[Mix]:
    """Weigh every pair on out-of-fold probabilities, and return them with the best first."""

    def weighed(ours: Choice, theirs: Choice, weight: float) -> Mix:
        shares = weight * ours.held_out + (1 - weight) * theirs.held_out
        return Mix(ours, theirs, float(weight), roc_auc(labels == 1, shares) or 0)

    found = [
        max((weighed(*pair, weight) for weight in WEIGHTS), key=lambda mix: mix.auc)
        for pair in itertools.product(spatial, clinical)
    ]
    return sorted(found or [Mix(of, None, 1.0, of.auc) for of in spatial], key=lambda mix: -mix.auc)
