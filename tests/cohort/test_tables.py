import gzip
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import capped
from tfpath import TableError
from tfpath.cohort.table_files import in_sheet
from tfpath.cohort.tables import read_table, write_table

ROWS = [["007", "Müller", "2"], ["NA", "1e3", "3"], ["a.b.c", "José", "1"]]
CLEAN = "slide,patient,grade\n" + "".join(",".join(row) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN.encode("utf-8-sig")),
        ("a.csv", CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252")),
        ("a.txt", CLEAN.replace(",", "\t").encode("utf-16")),
        ("a.csv", CLEAN.replace("\n", "\r").encode()),
        ("a.csv", ("Cohort of 2024\n\n# slide list\n" + CLEAN + ",,\n").encode()),
        ("a.csv", CLEAN.replace("slide,patient", " Slide , PATIENT").encode()),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
    ],
    ids=["bom", "windows", "utf-16", "cr", "title", "header", "gzip"],
)
def test_a_table_as_people_save_it_reads_as_a_clean_one(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    table = read_table(tmp_path / name, ["slide"])
    assert table.rows == ROWS
    assert table.values(table.require("patient", "--patient")) == ["Müller", "1e3", "José"]


def test_a_workbook_gives_the_sheet_that_has_the_column(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("Cases")
    for row in [["slide", "patient", "grade"], *ROWS]:
        sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", ["slide"]).rows == ROWS


def test_an_unquoted_separator_is_an_error(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN + "d,Smith, John,2\n", encoding="utf-8")
    with pytest.raises(TableError, match="more cells than the header"):
        read_table(tmp_path / "a.csv", ["slide"])


@given(st.lists(st.text("ab07=+-@'\",; é", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_written_text_reads_back_unchanged(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    write_table(path, [{"slide": name, "status": "ok"} for name in names], ["slide", "status"])
    assert read_table(path, ["slide"]).values("slide") == names


def test_numbers_follow_the_separator_and_totals_are_no_data(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "slide;a;b;c\nx;1,200;1.200;0.5\ny;NA;35;2\nTotal;1;2;3\n"
    )
    table = read_table(path, ["slide"])
    assert str([table.numbers(name).tolist() for name in "ac"]) == "[[1.2, nan], [0.5, 2.0]]"
    with pytest.raises(TableError, match="thousands or decimals"):
        table.matrix(["b", "c"])


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return workbook


def test_the_sheet_with_the_needed_columns_is_read_or_else_the_one_named(tmp_path):
    scans, first = [["slide", "scanner"], ["a", "x"]], [["slide", "grade"], ["a", 1]]
    write_workbook(path := tmp_path / "a.xlsx", scans=scans, first=first)
    assert read_table(path, ["slide"], ["grade"]).values("grade") == ["1"]
    write_workbook(path, scans=scans, first=first, second=[["slide", "grade"], ["a", 3]])
    with pytest.raises(TableError, match=r"'first' and 'second'.*--sheet"):
        read_table(path, ["slide"], ["grade"])
    assert read_table(in_sheet(path, "Second"), ["slide"]).values("grade") == ["3"]
    with pytest.raises(TableError, match="has no sheet 'third'"):
        read_table(in_sheet(path, "third"), ["slide"])


def test_a_workbooks_ids_keep_their_zeros_and_a_far_cell_costs_nothing(tmp_path):
    workbook = write_workbook(path := tmp_path / "a.xlsx", ids=[["slide"], [7]])
    workbook["ids"]["A2"].number_format = "000"
    workbook["ids"]["XFD1048576"] = " "
    workbook.save(path)
    assert read_table(path, ["slide"]).values("slide") == ["007"]


@pytest.mark.parametrize(
    ("filler", "limit"),
    [(b"a", "1,073,741,824 bytes"), (b"\n", "20,000,000 rows"), (b",", "200,000,000 cells")],
)
def test_a_table_that_unpacks_past_a_limit_is_refused(shared_slide, tmp_path, filler, limit):
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(filler * (1 << 24)) * 600)
    result = capped("density", shared_slide, "--labels", path, "-o", tmp_path / "out")
    assert (result.returncode, limit in result.stderr) == (2, True)


def test_a_damaged_workbook_is_named(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types")
    with pytest.raises(TableError, match=r"a\.xlsx: cannot be read as a workbook"):
        read_table(path, ["slide"])
