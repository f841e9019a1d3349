"""Which tasks a set of bundles makes, and in what order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from tfpath.bundle import Bundle
from tfpath.bundle.manifest import ENCODER_FILE, MODEL_FILE
from tfpath.errors import UsageError
from tfpath.settings import STARTER
from tfpath.tasks.density import DensityModelTask, DensityTask
from tfpath.tasks.focus import FocusTask
from tfpath.tasks.grade import GradeTask
from tfpath.tasks.job import Task
from tfpath.tasks.nuclei import NucleiTask
from tfpath.tasks.spatial import HighGradeTask, SpatialTask
from tfpath.tasks.tumor import TumorTask
from tfpath.workflows.bundles import Model, as_models, find_bundle
from tfpath.workflows.encoders import encoder_for
from tfpath.workflows.inputs import Names, split_names

TASK_NAMES = ("tissue", "focus", "density", "tumor", "nuclei", "spatial", "grade")


def analysis_tasks(
    models: Model | Iterable[Model],
    names: Names | None,
    encoder: Model | None = None,
    *,
    malignant: str | None = None,
    every_feature: bool = False,
    masks: bool = False,
) -> list[Task]:
    """A task brings those that it needs: spatial the nuclei, and nuclei any tumour bed."""
    bundles, by_task = list(map(find_bundle, as_models(models))), defaultdict(list)
    for bundle in bundles:
        task = bundle.manifest.task
        by_task["grade" if task == "encoder" else task].append(bundle)
    targets = [
        name
        for of in (bundle.manifest for bundle in bundles)
        for name in (of.target or of.task, *of.components)
    ]
    if repeated := {target for target in targets if targets.count(target) > 1}:
        raise UsageError(
            f"Two bundles predict '{min(repeated)}'. Run each into a folder of its own."
        )
    chosen = set(TASK_NAMES if names is None else split_names(names))
    if unknown := chosen.difference(TASK_NAMES):
        raise UsageError(
            f"No task is called '{min(unknown)}'. Choose from {', '.join(TASK_NAMES)}."
        )
    for name in ("grade", "tumor"):
        if names is not None and name in chosen and not by_task[name]:
            raise UsageError(
                f"The {name} task needs --model. Train one with `tfpath train {name}`."
            )
    graders = grade_tasks(by_task["grade"], encoder)
    tasks: list[Task] = [FocusTask()] if "focus" in chosen else []
    if "density" in chosen:
        tasks += [DensityTask(), *map(DensityModelTask, by_task["density"])]
    tumors = (
        list(map(TumorTask, by_task["tumor"])) if chosen & {"tumor", "nuclei", "spatial"} else []
    )
    tasks += tumors
    if chosen & {"nuclei", "spatial"}:
        starter = find_bundle(STARTER)
        (detector,) = by_task["nuclei"] or [starter]
        is_own = detector.manifest.sha256[MODEL_FILE] != starter.manifest.sha256[MODEL_FILE]
        tasks.append(
            nuclei := NucleiTask(
                detector, masks=masks, tumor=next(iter(tumors), None), trusted=is_own
            )
        )
        if "spatial" in chosen:
            tasks.append(spatial := SpatialTask(nuclei, malignant, every_feature))
            tasks += [HighGradeTask(bundle, spatial) for bundle in by_task["spatial"]]
    return tasks + [task for task in graders if "grade" in chosen]


def grade_tasks(bundles: Sequence[Bundle], encoder: Model | None) -> list[GradeTask]:
    """Give each bundle its encoder: its own, or `encoder`, or the one in this machine's cache."""
    manifests = [bundle.require("grade").manifest for bundle in bundles]
    lacking = [of for of in manifests if of.origin and ENCODER_FILE not in of.sha256]
    if encoder is not None and not any(of.origin for of in manifests):
        raise UsageError(
            "--encoder is for a grade model that names its encoder, and none here does. To declare "
            "how a model's features were made, train it with --encoder and --tile-mpp."
        )
    tasks = []
    for bundle, manifest in zip(bundles, manifests, strict=True):
        given = encoder if manifest in lacking else (None if lacking else encoder) or bundle
        network = encoder_for(manifest.origin, given, bundle.path) if manifest.origin else None
        tasks.append(GradeTask(bundle, network))
    return tasks
