"""Finding annotated images, and the files that go with each."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tfpath.cohort.labels import SPLIT_NAMES
from tfpath.errors import UsageError
from tfpath.files import Paths, as_paths, strip_suffix, walk_files
from tfpath.progress import listing, say
from tfpath.settings import SLIDE_SUFFIXES
from tfpath.slides.discovery import check_distinct, find_slides, slide_name
from tfpath.slides.outlines import OUTLINE_SUFFIXES

# A file's role is given by the folder that it is in, or by the end of its name.
ROLE_WORDS = {
    "instances": re.compile(r"instances?|masks?|labels?", re.IGNORECASE),
    "classes": re.compile(r"class(es)?|types?", re.IGNORECASE),
}
ROLE_SUFFIX = re.compile(r"(.+)[_.-](instances?|masks?|labels?|class|classes|types?|points)", re.I)
ARRAY_SUFFIXES = (*SLIDE_SUFFIXES, ".npy")
LAYOUT = (
    "Put label images in a folder called instances/, or name them NAME_instances.png; or put "
    "NAME.geojson or NAME.xml beside each image."
)


@dataclass(frozen=True)
class Annotated:
    """`companions` are by role: `instances`, `classes`, `outlines` and `points`."""

    image: Path
    companions: dict[str, Path]
    split: str | None
    data_index: int

    @property
    def name(self) -> str:
        return slide_name(self.image)

    def __str__(self) -> str:
        return str(self.image)


def find_annotated(data: Paths) -> list[Annotated]:
    """Pair images with their annotations. Folders named train, val or test give the split."""
    found, bare = [], []
    for index, given in enumerate(as_paths(data)):
        images = find_slides(given)
        root = given if given.is_dir() else given.parent
        companions: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        roles = {path: _role(path) for path in (walk_files(root))}
        for path, named in roles.items():
            if named:
                companions[named[0]][named[1]].append(path)
        for image in (image for image in images if not roles.get(image)):
            own = _single(image, companions[slide_name(image).casefold()])
            parts = (SPLIT_NAMES.get(part.lower()) for part in image.relative_to(root).parts[:-1])
            if own.keys() & {"instances", "outlines"}:
                found.append(Annotated(image, own, next(filter(None, parts), None), index))
            else:
                bare.append(image.name)
    if not found:
        names = ", ".join(map(str, as_paths(data)))
        raise UsageError(f"Found no image with annotated nuclei in {names}. {LAYOUT}")
    if bare:
        say(f"Images without annotations, left out: {len(bare):,} ({listing(bare, 3)}).")
    check_distinct((item.name, item.image) for item in found)
    return found


def _role(path: Path) -> tuple[str, str] | None:
    """Return the name of the image that a file describes, and its role; or None for any other."""
    name = path.name.casefold()
    stem = strip_suffix(
        strip_suffix(name, (*ARRAY_SUFFIXES, *OUTLINE_SUFFIXES, ".csv")), SLIDE_SUFFIXES
    )
    suffixed = ROLE_SUFFIX.fullmatch(stem)
    stem, word = suffixed.groups() if suffixed else (stem, path.parent.name)
    if name.endswith(".csv"):
        return stem, "points"
    if name.endswith(OUTLINE_SUFFIXES):
        return stem, "points" if word == "points" else "outlines"
    roles = [role for role, words in ROLE_WORDS.items() if words.fullmatch(word)]
    return (stem, roles[0]) if roles and name.endswith(ARRAY_SUFFIXES) else None


def _single(image: Path, by_role: dict[str, list[Path]]) -> dict[str, Path]:
    for role, paths in by_role.items():
        if len(paths) > 1:
            raise UsageError(
                f"{paths[0]} and {paths[1]} could each give the {role} of {image}. Keep one, or "
                "give every image a name of its own."
            )
    return {role: paths[0] for role, paths in by_role.items()}
