import json

import numpy as np
import pandas as pd
import pytest

import tfpath
from tests.helpers import cli

OUTCOME = {"time": "OS_MONTHS", "event": "status"}


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    groups = np.arange(90) % 3 + 1
    columns = {
        "patient": [f"p{n}" for n in range(90)],
        "group": groups,
        "age": rng.integers(30, 80, 90),
    }
    times = rng.exponential(90 / groups).round(1) + 0.1
    return pd.DataFrame(
        columns | {"OS_MONTHS": times, "status": (rng.random(90) < 0.7).astype(int)}
    )


@pytest.fixture
def run(tmp_path):
    def run(table, *more, **options):
        table.to_csv(tmp_path / "clinical.csv", index=False)
        return tfpath.survival(
            [*more, tmp_path / "clinical.csv"], **{"by": "group"} | OUTCOME | options
        )

    return run


def test_the_command_gives_rs_model(real_data, tmp_path):
    folder = real_data / "reference"
    options = "--by grade --time rfstime --event status --horizon none --ridge 0"
    options += " --adjust size --adjust er --adjust pgr --adjust age"
    options += " --split-at size=20,50 --split-at er=9 --split-at pgr=9"
    assert cli("survival", folder / "gbsg.csv", *options.split(), "-o", tmp_path).returncode == 0
    result = json.loads((tmp_path / "survival.json").read_bytes())
    assert (result["n"], result["events"]) == (686, 299)
    assert result["logrank"]["chi2"] == pytest.approx(21.0944345875)
    keys, terms = ["hr", "hr_lower", "hr_upper", "p"], result["cox"]["multivariate"]["terms"]
    expected = pd.read_csv(folder / "survival_cox.csv").query("model == 'multi_efron'")
    np.testing.assert_allclose(pd.DataFrame(terms)[keys], expected[keys], atol=1e-6)
    tests = pd.read_csv(folder / "survival_zph.csv").query("transform == 'km'").p
    ours = [of["ph_p"] for of in (*terms, result["cox"]["multivariate"])]
    np.testing.assert_allclose(ours, tests, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "time", "event", "stage"),
    [
        ("data_clinical_patient.txt", "OS_MONTHS", "OS_STATUS", "PATH_T_STAGE"),
        (
            "firehose-clinical.tsv",
            "Overall Survival (Months)",
            "Overall Survival Status",
            "American Joint Committee on Cancer Tumor Stage Code",
        ),
    ],
)
def test_cbioportals_tables_work_unedited(real_data, name, time, event, stage):
    tables = [real_data / "tcga-brca" / of for of in ("grades.csv", name)]
    result = tfpath.survival(tables, by=["grade", stage], time=time, event=event)
    assert [of["group"] for of in result["comparisons"][1]["groups"]] == ["T1", "T2", "T3/4"]
    assert result["n"] > 650
    assert all(0.6 < group["five_year"] <= 1 for group in result["groups"])


def test_slides_are_averaged_and_everyone_is_accounted_for(run, cohort, tmp_path):
    shares = np.eye(3)[cohort.group - 1]
    slides = pd.concat(
        pd.DataFrame(of, columns=["p_1", "p_2", "p_3"]).assign(
            slide=cohort.patient + end, grade=of.argmax(1) + 1
        )
        for end, of in {"a": shares, "b": 0.6 * np.roll(shares, 1, 1) + 0.4 * shares}.items()
    ).assign(seen_in_training=lambda of: of.slide.isin(["p0a", "p1b"]))
    slides.to_csv(results := tmp_path / "results.csv", index=False)
    slides.assign(patient=slides.slide.str[:-1].str.upper())[["slide", "patient"]].to_csv(
        labels := tmp_path / "labels.csv", index=False
    )
    cohort.loc[2:4, "OS_MONTHS"] = [0, np.nan, 7]
    cohort = cohort.rename(columns={"group": "grade"}).assign(site=["b"] + ["a"] * 89)
    with pytest.raises(tfpath.TableError, match="both have 'grade'"):
        run(cohort, results, by="grade", labels=labels)
    result = run(
        cohort, results, by=["results.csv:grade", "clinical:grade"], labels=labels, where="site=a"
    )
    predicted, stated = result["comparisons"]
    assert predicted["groups"] == stated["groups"]
    reasons = [
        "not chosen by --where",
        "seen in training",
        "no OS_MONTHS",
        "a time of zero or less",
    ]
    assert (result["n"], result["dropped"]) == (86, dict.fromkeys(reasons, 1))


@pytest.mark.parametrize(
    "words", [("0:LIVING", "1:DECEASED"), ("Alive", "DEAD"), (False, True), (1, 2)]
)
def test_events_and_units_as_people_write_them(run, cohort, words):
    changed = cohort.assign(status=np.array(words)[cohort.status], t=cohort.OS_MONTHS / 12)
    options = {"time": "t", "time_unit": "years"}
    if words == (1, 2):
        with pytest.raises(tfpath.TableError, match="--event-value"):
            run(changed)
        with pytest.raises(tfpath.UsageError, match="--time-unit"):
            run(cohort.assign(t=1), time="t")
        options["event_value"] = "2"
    assert run(changed, **options)["logrank"] == run(cohort)["logrank"]


def test_a_baseline_and_a_cut_can_be_chosen(run, cohort):
    usual, turned = (
        run(cohort, **of)["cox"]["univariate"]["terms"] for of in ({}, {"reference": "group=3"})
    )
    assert turned[0]["hr"] == pytest.approx(1 / usual[1]["hr"])
    with pytest.raises(tfpath.UsageError, match="--split-at"):
        run(cohort, by="age")
    assert run(cohort, by="age", split_at="age=50")["groups"][0]["n"] == (cohort.age <= 50).sum()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda of: of.assign(status=of.status * (of.group != 3), x=of.age),
            "that group has no events",
        ),
        (
            lambda of: of.assign(status=of.status * (of.group != 1), x=of.age),
            "so 2 is the baseline",
        ),
        (lambda of: of.assign(x=7), "constant"),
        (lambda of: of.assign(x=of.group == 2), "follows from the terms before it"),
        (lambda of: of.assign(x=of.OS_MONTHS), "separates the events perfectly"),
        (lambda of: of.assign(x=of.OS_MONTHS < 20), "no finite hazard ratio"),
        (lambda of: of.assign(status=0, x=of.age), "No patient had the event"),
    ],
)
def test_what_cannot_be_estimated_is_said_in_words(run, cohort, tmp_path, change, words):
    models = run(change(cohort), adjust="x", output=tmp_path / "out")["cox"].values()
    assert words in (tmp_path / "out" / "survival.html").read_text(encoding="utf-8")
    assert all(0.05 < (term["hr"] or 1) < 20 for model in models for term in model["terms"])
