"""The weights that each member starts from: random ones, or a bundle's."""

from collections.abc import Sequence

import keras
import numpy as np

from tfpath.bundle import Bundle
from tfpath.errors import UsageError
from tfpath.models.loading import load_keras
from tfpath.models.mil import MIL_MODELS, Ensemble, Member
from tfpath.train.cohort import Cohort
from tfpath.train.settings import GradeSettings

# Added to each feature's variance, as a share of their mean, so that none is magnified from noise.
VARIANCE_FLOOR = 0.1


class Start:
    """Makes members of one architecture for one cohort."""

    def __init__(
        self,
        arch: str,
        cohort: Cohort,
        components: Sequence[str],
        settings: GradeSettings,
        init: Bundle | None,
    ) -> None:
        self.arch, self.cohort, self.components = arch, cohort, list(components)
        self._settings, self._init = settings, init
        self.options = settings.model
        if init is not None:
            self._earlier = load_keras(init)
            if not isinstance(self._earlier, Ensemble):
                raise UsageError(f"{init.path}: --init needs a bundle from `tfpath train grade`.")
            self.options = init.manifest.training["model"]

    def blank(self) -> Member:
        cohort, settings = self.cohort, self._settings
        try:
            body = MIL_MODELS[self.arch](cohort.feature_dim, len(cohort.classes), **self.options)
        except (TypeError, ValueError) as error:
            raise UsageError(f"The model settings do not suit {self.arch}: {error}") from None
        return Member(body, len(self.components), settings.component_weight)

    def member(self, index: int, slides: Sequence[str]) -> Member:
        """Return a member that is ready to be fitted on `slides`."""
        seed = np.random.default_rng([self._settings.seed, index]).integers(2**31)
        keras.utils.set_random_seed(int(seed))
        member = self.blank()
        if self._init is not None:
            members = self._earlier.members
            self._transfer(members[index % len(members)], member, self._init)
        elif self._settings.standardize:
            mean, mean_square = self.cohort.moments(slides).mean(axis=1, dtype=float)
            variance = np.maximum(mean_square - mean**2, 0)
            scale = (variance + VARIANCE_FLOOR * variance.mean() + 1e-12) ** -0.5
            member.scale.assign(scale)
            member.offset.assign(-mean * scale)
        return member

    def _transfer(self, source: Member, member: Member, init: Bundle) -> None:
        """Copy every weight, but for those of the classes if these are not the same."""
        member.scale.assign(source.scale)
        member.offset.assign(source.offset)
        manifest = init.manifest
        if manifest.classes == self.cohort.classes:
            member.body.set_weights(source.body.get_weights())
            if self.components and manifest.components == self.components:
                member.head.set_weights(source.head.get_weights())
            return
        for old, new in zip(_classless(source), _classless(member), strict=True):
            if old.shape == new.shape:  # CLAM-MB has an attention branch per class.
                new.assign(old)


def _classless(member: Member) -> list[keras.Variable]:
    classifiers = [layer for layer in member.body.layers if "classifier" in layer.name]
    theirs = {id(weight) for layer in classifiers for weight in layer.weights}
    return [weight for weight in member.body.weights if id(weight) not in theirs]
