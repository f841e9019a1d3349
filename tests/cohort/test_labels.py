import pytest

from tfpath import TableError
from tfpath.cohort.labels import read_labels


@pytest.fixture
def read(tmp_path):
    def read(text, slides=("a",), **options):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        return read_labels(tmp_path / "labels.csv", slides, target="grade", **options)

    return read


@pytest.mark.parametrize(
    ("written", "label"),
    [
        (text, "2")
        for text in (
            "2",
            "2.0",
            "2.00E+00",
            "\N{FULLWIDTH DIGIT TWO}",
            "G2",
            "II",
            "Grade 2",
            "grade ii",
        )
    ]
    + [(text, None) for text in ("", "NA", "null", "[Not Available]", "GX")],
)
def test_every_spelling_of_a_grade(read, written, label):
    assert read(f"slide,patient,grade\na,p,{written}\n").by_slide["a"].label == label


def test_ids_match_their_files_with_or_without_a_suffix(read):
    text = "Slide ID,PATIENT_ID,Grade\n007.svs,p,1\nNA,q,2\na.b.c,r,3\n7,s,1\n"
    labels = read(text, ["007", "NA", "a.b.c"])
    assert [row.patient for row in labels.by_slide.values()] == ["p", "q", "r"]
    assert labels.rows_without_file == ["7"]


def test_the_patient_comes_from_a_barcode_or_a_declaration(read):
    barcode = "TCGA-3C-AALI-01Z-00-DX1"
    assert read(f"slide,grade\n{barcode},1\n", [barcode]).by_slide[barcode].patient == barcode[:12]
    assert read("slide,grade\na,1\n", patient="slide").by_slide["a"].patient == "a"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slide,grade\na,1\n", "--patient"),
        ("slide,patient,grade\n", "no rows"),
        ("slide,patient,grade\na,p\0,1\n", "is not text"),
        ("slide,patient,case_id,grade\na,p,q,1\n", "'patient' and 'case_id'"),
        ("slide,patient,grade\na,p,1\na.svs,p,2\n", "disagree"),
        ("slide,patient,grade\nb,p,1\n", "none of its slides"),
        ("slide,patient,stage\na,p,1\n", "--target"),
        ("slide,patient,grade,split\na,p,1,fold1\n", "train, val or test"),
    ],
)
def test_an_ambiguous_table_names_the_cause(read, text, message):
    with pytest.raises(TableError, match=message):
        read(text)


def test_components_are_scores_and_a_row_of_totals_does_not_hide_them(read):
    text = "slide,patient,grade,Tubule formation,mitotic count\na,p,2,3.0,14\nTotal,,40,55,90\n"
    assert read(text).by_slide["a"].components == {"tubule": "3"}


def test_where_keeps_the_rows_that_have_any_of_its_values(read):
    text = "slide,patient,grade,type\na,p,1,IDC\nb,q,2,ilc\nc,r,3,other\n"
    labels = read(text, "abc", where=["type=IDC,ILC"])
    assert (list(labels.by_slide), labels.filtered_out) == (["a", "b"], {"c"})


def test_a_table_of_tcga_patients_labels_each_of_their_slides(tmp_path):
    (path := tmp_path / "a.csv").write_text("case_id,grade\ntcga-aa-0001,G2\nTCGA-AA-0002,G3\n")
    labels = read_labels(path, ["TCGA-AA-0001-01Z", "TCGA-AA-0001-01A", "other"], target="grade")
    assert {name: row.label for name, row in labels.by_slide.items()} == {
        "TCGA-AA-0001-01Z": "2",
        "TCGA-AA-0001-01A": "2",
    }
    assert labels.rows_without_file == ["TCGA-AA-0002"]
