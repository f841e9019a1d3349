"""What a label table says about each slide."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

from tfpath.cohort.names import class_name, comparable, one_spelling, tcga_patient
from tfpath.cohort.tables import MISSING, Table, header_key, read_table
from tfpath.errors import TableError
from tfpath.files import PathLike, strip_suffix
from tfpath.progress import say
from tfpath.settings import COMPONENT_SCORES, FEATURE_SUFFIXES, SLIDE_SUFFIXES

SLIDE_COLUMNS = ("slide", "slide_id", "slide_name", "file", "filename", "image", "image_id")
PATIENT_COLUMNS = (
    "patient",
    "patient_id",
    "case",
    "case_id",
    "subject",
    "subject_id",
    "pid",
    "bcr_patient_barcode",
)
COMPONENT_COLUMNS = {
    "tubule": ("tubule", "tubules", "tubule_formation", "tubular", "tubular_differentiation"),
    "pleomorphism": ("pleomorphism", "nuclear_pleomorphism"),
    "mitosis": ("mitosis", "mitoses", "mitotic", "mitotic_count", "mitotic_rate"),
}
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "use"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
}


@dataclass(frozen=True)
class SlideLabel:
    patient: str
    label: str | None = None
    split: str | None = None
    components: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Labels:
    by_slide: dict[str, SlideLabel]
    rows_without_file: list[str]
    filtered_out: set[str]
    table: Table


def read_labels(
    path: PathLike,
    slides: Collection[str],
    *,
    patient: str | None = None,
    target: str | None = None,
    splits: bool = False,
    where: Iterable[str] = (),
) -> Labels:
    """Match a table's rows to slide names. A `target` adds classes, and it or `splits` sets.

    Only rows that pass `where`, conditions such as `subtype=IDC,ILC`, are kept.
    """
    where = list(where)
    named = [target or "", *(condition.partition("=")[0] for condition in where)]
    owners = [patient] if patient and patient != "slide" else list(PATIENT_COLUMNS)
    id_names = [*SLIDE_COLUMNS, *(owners if any(map(tcga_patient, slides)) else ())]
    table = read_table(path, id_names, [*named, *owners, *SLIDE_COLUMNS])
    if table.find(SLIDE_COLUMNS, "the slide") is None:
        table = _with_slides(table, str(table.find(owners, "the patient")), slides)
    ids = table.values(str(table.find(SLIDE_COLUMNS, "the slide")))
    if not ids:
        raise TableError(f"{path}: has a header, but no rows.")
    names = match_slides(table, slides)
    patients = _patients(
        table, [name or id_ for name, id_ in zip(names, ids, strict=True)], patient
    )
    classes = classes_in(table, target) if target else [None] * len(ids)
    parts = _splits(table) if target or splits else [None] * len(ids)

    components = _components(table, target, names)

    labels = Labels({}, [], set(), table)
    rows = map(SlideLabel, patients, classes, parts, components, strict=True)
    for id_, name, row, is_kept in zip(ids, names, rows, passes(table, where), strict=True):
        if not is_kept:
            labels.filtered_out.add(name or id_)
        elif name is None:
            labels.rows_without_file.append(id_)
        elif labels.by_slide.setdefault(name, row) != row:
            raise TableError(f"{path}: the rows for slide '{name}' disagree. Keep one of them.")
    return labels


def _with_slides(table: Table, column: str, slides: Collection[str]) -> Table:
    """Give a table of TCGA patients a row for each slide whose barcode starts with theirs."""
    by_patient = defaultdict(list)
    for slide in slides:
        by_patient[tcga_patient(slide)].append(slide)
    rows = [
        [slide, *row]
        for patient, row in zip(table.values(column), table.rows, strict=True)
        for slide in by_patient.get(patient.upper(), [patient])
    ]
    return Table(table.path, ["slide", *table.header], rows, table.has_semicolons)


def match_slides(table: Table, slides: Collection[str]) -> list[str | None]:
    """Return the slide that each row names, if any."""
    ids = table.values(str(table.find(SLIDE_COLUMNS, "the slide")))
    known = {comparable(name): name for name in slides}
    names = [
        known.get(comparable(id_)) or known.get(comparable(_without_suffix(id_))) for id_ in ids
    ]
    if not any(names):
        raise TableError(
            f"{table.path}: none of its slides, such as '{next(iter(ids), '')}', matches a file, "
            f"such as '{next(iter(slides), '')}'. A slide's id is its file name, with or without "
            "the suffix."
        )
    return names


def row_patients(table: Table, chosen: str | None) -> list[str]:
    """Return each row's patient, from a table that may have no slides."""
    column = table.find(SLIDE_COLUMNS, "the slide")
    slides = table.values(column) if column else [""] * len(table.rows)
    return _patients(table, slides, chosen if column or chosen != "slide" else None)


def row_labels(
    table: Table, patient: str | None, target: str, where: Iterable[str]
) -> tuple[list[str], list[SlideLabel | None]]:
    """Return each row's slide, or else its patient; and its label, if it passes `where`."""
    if not table.rows:
        raise TableError(f"{table.path}: has a header, but no rows.")
    patients, column = row_patients(table, patient), table.find(SLIDE_COLUMNS, "the slide")
    rows = map(SlideLabel, patients, classes_in(table, target), _splits(table), strict=True)
    kept = [
        row if is_kept else None for row, is_kept in zip(rows, passes(table, where), strict=True)
    ]
    return table.values(column) if column else patients, kept


def _without_suffix(slide_id: str) -> str:
    # Windows' path rules accept both kinds of slash.
    return strip_suffix(PureWindowsPath(slide_id).name, SLIDE_SUFFIXES + FEATURE_SUFFIXES)


def _patients(table: Table, slides: list[str], chosen: str | None) -> list[str]:
    if chosen == "slide":
        return slides
    column = (
        table.require(chosen, "--patient") if chosen else table.find(PATIENT_COLUMNS, "the patient")
    )
    if column is not None:
        stated = one_spelling(table.values(column))
        return [
            value or tcga_patient(slide) or "" for value, slide in zip(stated, slides, strict=True)
        ]
    from_barcodes = [tcga_patient(slide) or "" for slide in slides]
    if not any(from_barcodes):
        raise TableError(
            f"{table.path}: has no patient column, and one patient's slides must not be split "
            "between training and test. Name it with --patient COLUMN, or pass --patient slide "
            "if each slide is from a different patient."
        )
    return from_barcodes


def classes_in(table: Table, column: str) -> list[str | None]:
    values = one_spelling(table.values(table.require(column, "--target")))
    return [class_name(text, column) for text in values]


def _components(table: Table, target: str | None, slides: list[str | None]) -> list[dict[str, str]]:
    """Read Nottingham's component scores, where the target is the grade that they add up to.

    A row with no slide, such as one of totals, has no say in whether a column holds scores.
    """
    rows: list[dict[str, str]] = [{} for _ in table.rows]
    if target is None or "grade" not in header_key(target):
        return rows
    for name, spellings in COMPONENT_COLUMNS.items():
        named = [f"{word}{end}" for word in spellings for end in ("", "_score")]
        columns = [
            column for column in table.header if header_key(column) in map(header_key, named)
        ]
        usable = []
        for column in columns:
            scores = [
                slide and of for slide, of in zip(slides, classes_in(table, column), strict=True)
            ]
            if odd := set(scores) - {*COMPONENT_SCORES, None}:
                say(f"{table.path}: '{column}' is not used, as it holds {min(map(str, odd))!r}.")
            else:
                usable.append(scores)
        if any(scores != usable[0] for scores in usable):
            table.find(named, f"the {name} score")  # Raises, naming the columns.
        for scores in usable[:1]:
            for row, score in zip(rows, scores, strict=True):
                row.update({name: score} if score else {})
    return rows


def passes(table: Table, where: Iterable[str]) -> list[bool]:
    """A row must have, in each column that is named, one of the values named for it."""
    allowed: dict[str, set[str]] = defaultdict(set)
    for condition in where:
        name, equals, values = condition.partition("=")
        if not equals:
            raise TableError(f"--where is '{condition}', but must be COLUMN=VALUE.")
        column = table.require(name, "--where")
        present = {comparable(value or "") for value in classes_in(table, column)}
        whole, *parts = (
            comparable(class_name(text.strip(), column) or "")
            for text in (values, *values.split(","))
        )
        wanted = {whole} if whole in present else set(parts)
        if absent := wanted - present:
            raise TableError(f"{table.path}: no row has '{min(absent)}' in its column '{column}'.")
        allowed[column] |= wanted
    verdicts = [
        [comparable(value or "") in values for value in classes_in(table, column)]
        for column, values in allowed.items()
    ]
    return [all(column[index] for column in verdicts) for index in range(len(table.rows))]


def _splits(table: Table) -> list[str | None]:
    column = table.find(["split"], "the split")
    values = table.values(column) if column else [""] * len(table.rows)
    if unknown := {v for v in values if v.lower() not in SPLIT_NAMES and not MISSING.fullmatch(v)}:
        raise TableError(
            f"{table.path}: its split column holds '{min(unknown)}'. Use train, val or test."
        )
    return [SPLIT_NAMES.get(value.lower()) for value in values]
