"""A results folder: what in it is tfpath's, and the files that sum it up."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from tfpath.batch.patients import patient_rows
from tfpath.batch.record import FORMAT_VERSION, Record, columns_of
from tfpath.cohort.tables import Cell, write_table
from tfpath.errors import UsageError, validated
from tfpath.files import (
    cache_key,
    fingerprint,
    locked,
    remove,
    remove_temporaries,
    write_text,
    writing_to,
)
from tfpath.progress import listing
from tfpath.report.content import Section, counted
from tfpath.report.pages import write_page, write_sections
from tfpath.settings import OUTPUT_MARKER, RECORD_NAME, REPORT_FILE
from tfpath.slides.discovery import slide_name
from tfpath.slides.members import member_files
from tfpath.tasks.embed import feature_path
from tfpath.tasks.spatial import task as spatial
from tfpath.tasks.tissue import THUMBNAIL_FILE

TABLE_FILE = "results.csv"
PATIENTS_FILE = "patients.csv"
SPATIAL_FILE = spatial.TABLE_FILE
COHORT_PAGE = "index.html"
OWN_ENDS = (".h5", ".csv", ".html", ".json")
# File systems allow 255, and a feature file's name is longer than its slide's.
MAX_NAME_BYTES = 250
STATUS_TITLES = {"ok": "Done", "no_tissue": "No tissue", "failed": "Failed"}
NO_GRADE_MODEL = Section(
    title="Grade",
    text=[
        "Not predicted: tfpath ships no grade model. Train one on your own cohort with "
        "“tfpath train grade SLIDES --labels TABLE -o BUNDLE”, then pass it with --model."
    ],
)


class ResultsFolder:
    def __init__(self, path: Path, *, is_watched: bool = False) -> None:
        self.path, self.is_watched, self._is_locked = path, is_watched, False
        # An empty file here for each entry of the folder that tfpath may overwrite.
        self._claims = path / OUTPUT_MARKER / "claimed"

    def slide_folder(self, slide: str) -> Path:
        """Return a folder inside this one, whatever the slide is called."""
        name = slide.replace("/", "%2F").replace("\\", "%5C").replace(":", "%3A")
        if len(name.encode()) > MAX_NAME_BYTES:
            name = f"{name[: MAX_NAME_BYTES // 5]}-{cache_key(slide)}"
        clashes = name.startswith(".") or name.lower().endswith(OWN_ENDS)
        return self.path / (f"%{name}%" if clashes else name)

    @contextmanager
    def writing(self, entries: Sequence[Path]) -> Iterator[None]:
        """Claim `entries`; on leaving, even by Ctrl-C, update the summary."""
        with self.claiming([self.path / TABLE_FILE, self.path / COHORT_PAGE, *entries]):
            try:
                yield
            finally:
                self.write_summary()

    def check_name(self, slide: Path) -> None:
        """Refuse a slide whose name is that of another, which still exists and has results here."""
        earlier = self.read(slide_name(slide))
        if not (earlier and earlier.fingerprint and slide.is_file()):
            return
        other = Path(earlier.source)
        if (
            other.is_file()
            and not other.samefile(slide)
            and fingerprint(*member_files(other)) != fingerprint(*member_files(slide))
        ):
            raise UsageError(
                f"{self.path}: holds the results of {other}, which has the same slide name as "
                f"{slide}. Rename one, or choose another folder with -o."
            )

    def check_free(self, entries: Sequence[Path]) -> None:
        foreign = [e.name for e in entries if e.exists() and not (self._claims / e.name).exists()]
        if foreign:
            raise UsageError(
                f"{self.path}: already holds {listing(foreign)}, which tfpath did not write and "
                "would overwrite. Choose another folder with -o."
            )

    @contextmanager
    def claiming(self, entries: Sequence[Path]) -> Iterator[None]:
        """Lock the folder, and mark `entries` as tfpath's unless they are someone else's."""
        self.check_free(entries)
        with writing_to(self.path):
            self._claims.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            if not self._is_locked:  # A watcher holds the lock between its runs.
                stack.enter_context(locked(self.path / OUTPUT_MARKER / "lock", self.path))
                stack.callback(setattr, self, "_is_locked", False)
                self._is_locked = True
                remove_temporaries(self.path)
            with writing_to(self.path):
                for entry in entries:
                    (self._claims / entry.name).touch()
            yield

    @contextmanager
    def working_on(self, slide: str) -> Iterator[Path]:
        """Yield a slide's folder, once any worker that outlived an earlier run has left it."""
        with filelock.FileLock(self.path / OUTPUT_MARKER / "slides" / cache_key(slide)):
            remove_temporaries(folder := self.slide_folder(slide))
            yield folder

    def discard(self, slide: str, files: Iterable[str]) -> None:
        """Delete a slide's outdated files. An edited record cannot lead this anywhere else."""
        folder = self.slide_folder(slide)
        for name in files:
            if name == f"../{folder.name}.h5":
                remove(feature_path(folder))
            elif name == Path(name).name and name.strip("."):
                remove(folder / name)

    def read(self, slide: str) -> Record | None:
        path = self.slide_folder(slide) / RECORD_NAME
        return _read_record(path) if path.exists() else None

    def save(self, record: Record) -> None:
        write_text(self.slide_folder(record.slide) / RECORD_NAME, record.model_dump_json(indent=1))

    def shows(self, record: Record) -> bool:
        """Say whether a slide's page and record are already these."""
        has_page = (self.slide_folder(record.slide) / REPORT_FILE).exists()
        return has_page and self.read(record.slide) == record

    def write_report(self, record: Record) -> None:
        # What a user's own models say comes first.
        tasks = sorted(record.tasks.values(), key=lambda of: "seen_in_training" not in of.values)
        sections = [task.section for task in tasks if task.section]
        if record.status == "ok" and "grade" not in record.tasks:
            sections.append(NO_GRADE_MODEL)
        patient = f"Patient {record.patient} · " if record.patient else ""
        write_sections(
            self.slide_folder(record.slide) / REPORT_FILE,
            title=record.slide,
            subtitle=f"{patient}{Path(record.source).name} · {STATUS_TITLES[record.status]}",
            message=record.message,
            sections=sections,
            synthetic=record.synthetic,
            cohort_link=f"../{COHORT_PAGE}",
        )

    def write_summary(self) -> list[Record]:
        paths = [self.path / claim.name / RECORD_NAME for claim in sorted(self._claims.iterdir())]
        records = [_read_record(path) for path in paths if path.is_file()]
        rows = [record.row() for record in records]
        columns = columns_of(rows)
        write_table(self.path / TABLE_FILE, rows, columns)
        for name, make in {PATIENTS_FILE: patient_rows, SPATIAL_FILE: section_rows}.items():
            if (self._claims / name).exists():
                table = make(records)
                write_table(self.path / name, table, list({c: None for row in table for c in row}))
        slides = [
            {
                "row": row,
                "folder": self.slide_folder(record.slide).name,
                "thumbnail": any(THUMBNAIL_FILE in task.files for task in record.tasks.values())
                and THUMBNAIL_FILE,
            }
            for record, row in zip(records, rows, strict=True)
        ]
        counts = Counter[str](record.status for record in records)
        write_page(
            self.path / COHORT_PAGE,
            "cohort.html",
            title=counted(len(rows), "slide"),
            counts={
                title: counts[status] for status, title in STATUS_TITLES.items() if status in counts
            },
            # On the page, a message stands under its slide's name.
            columns=[column for column in columns if column != "message"],
            slides=slides,
            rescans=[
                record.slide for record, row in zip(records, rows, strict=True) if row.get("rescan")
            ],
            is_watched=self.is_watched,
            synthetic=any(record.synthetic for record in records),
        )
        return records


def section_rows(records: Sequence[Record]) -> list[dict[str, Cell]]:
    return [
        {"slide": record.slide} | ({"patient": record.patient} if record.patient else {}) | row
        for record in records
        if (task := record.tasks.get(spatial.SpatialTask.name)) and task.key
        for row in spatial.table_rows(record.slide, task.facts)
    ]


def _read_record(path: Path) -> Record:
    subject = f"{path}: is damaged; delete it to have the slide analysed again"
    record = validated(lambda: Record.model_validate_json(path.read_bytes()), subject)
    if record.format_version > FORMAT_VERSION:
        raise UsageError(f"{path}: was written in a newer format. Upgrade tfpath.")
    return record
