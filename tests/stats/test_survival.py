import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfpath.stats.cox import fit_cox, proportional_hazards
from tfpath.stats.survival import Followed, concordance, kaplan_meier, log_rank


@pytest.fixture(scope="module")
def reference(real_data):
    return lambda name: pd.read_csv(real_data / "reference" / f"{name}.csv")


@pytest.fixture(scope="module")
def gbsg(reference):
    table = reference("gbsg")
    terms = [
        *(table.grade == 2, table.grade == 3, table["size"].between(21, 50), table["size"] > 50),
        *(table.er >= 10, table.pgr >= 10, table.age),
    ]
    followed = Followed(table.rfstime.to_numpy(float), table.status.to_numpy() == 1)
    return followed, table.grade.to_numpy(), np.array(terms, float).T


def close(ours, theirs):
    np.testing.assert_allclose(ours, np.asarray(theirs, float), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["survival_km", "survival_km_at_times"])
def test_curves_equal_rs(gbsg, reference, name):
    followed, grades, _ = gbsg
    for grade, rows in reference(name).groupby("grade"):
        curve = kaplan_meier(followed.only(grades == grade), rows.time.to_numpy())
        for ours, column in zip(curve.values(), rows.columns[2:9], strict=True):
            close(ours, rows[column])


@pytest.mark.parametrize(("span", "horizon"), [("all", np.inf), ("censored_1826", 1826)])
def test_log_rank_equals_rs(gbsg, reference, span, horizon):
    rows = reference("survival_logrank").set_index("follow_up").loc[span]
    test = log_rank(gbsg[0].until(horizon), gbsg[1] - 1)
    close(test["expected"], rows.expected)
    close([test["chi2"], test["df"], test["p"]], rows.iloc[0][["chisq", "df", "p"]])


@pytest.mark.parametrize("model", ["grade_efron", "multi_efron", "multi_breslow", "multi_ridge10"])
def test_cox_equals_rs(gbsg, reference, model):
    rows = reference("survival_cox").set_index("model").loc[model]
    followed, terms = gbsg[0], gbsg[2][:, : len(rows)]
    fit = fit_cox(
        followed, terms, 10 * ("ridge" in model), "breslow" if "breslow" in model else "efron"
    )
    close([fit.coefficients, fit.errors], [rows.coef, rows.se])
    if "ridge" not in model:
        ours = fit.null_log_likelihood, fit.log_likelihood, fit.wald_chi2, fit.score_chi2
        index = concordance(followed, (terms * fit.coefficients).sum(axis=1))
        close([*ours, index], reference("survival_cox_fit").set_index("model").loc[model])


@pytest.mark.parametrize("transform", ["km", "rank", "identity"])
def test_proportional_hazards_equal_rs(gbsg, reference, transform):
    followed, _, terms = gbsg
    ours = proportional_hazards(followed, terms, fit_cox(followed, terms), transform)
    close(ours, reference("survival_zph").set_index("transform").loc[transform].chisq)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=30))
def test_with_no_censoring_the_curve_is_the_share_still_alive(times):
    followed, at = Followed(np.array(times, float), np.ones(len(times), bool)), np.arange(11)
    close(kaplan_meier(followed, at)["survival"], (followed.times > at[:, None]).mean(axis=1))
