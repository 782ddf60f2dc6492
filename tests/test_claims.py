"""Verdicts and their tally."""

import numpy as np
import pandas as pd
import pytest

from latentphys import claims, paths
from latentphys.report import Report, group_claims, save_scorecard

NOTEBOOK = "29_toy"


@pytest.fixture
def report():
    return Report(NOTEBOOK, "small")


def gather_claims(report):
    report.claims()
    table = claims.gather()
    return table[table.notebook == NOTEBOOK]


@pytest.mark.parametrize("target", ["printed", "threshold"])
@pytest.mark.parametrize(
    ("relation", "value", "verdict"),
    [
        ("=", 1.1, "reproduced"),
        ("=", 1.11, "differs"),
        ("=", 0.89, "differs"),
        (">=", 5, "reproduced"),
        (">=", 0.89, "differs"),
        ("<=", -5, "reproduced"),
        ("<=", 1.11, "differs"),
        ("<=", np.nan, "differs"),
    ],
)
def test_verdict_is_computed(report, target, relation, value, verdict):
    for _ in range(2):  # running a cell again replaces its claims
        report.claim(
            "one", "Fig. 1", ours=value, tolerance=0.1, relation=relation, cause="why", **{target: 1}
        )
    report.claim("two", "Fig. 1", 1, value, testable=False)
    table = gather_claims(report)
    assert table.verdict.tolist() == [verdict, "not testable at this scale"]
    assert table.cause.tolist() == ["why" if verdict == "differs" else "", ""]


@pytest.mark.parametrize(
    ("values", "tolerance", "verdict"),
    [
        ([5.0], 9, "not testable at this scale"),
        ([5, 6, np.nan], 9, "not testable at this scale"),
        ([5, 6, 7], 9, "reproduced"),
        ([5, 6, 7], 7, "not testable at this scale"),
        ([5, 6, 7], 3, "differs"),
        ([-5, 0, 5], 1, "not testable at this scale"),
    ],
)
def test_verdict_needs_three_seeds_and_margin(report, values, tolerance, verdict):
    report.claim("zero", "Fig. 1", 0, values, tolerance=tolerance)
    (row,) = gather_claims(report).itertuples()
    assert row.verdict == verdict
    assert row.ours == np.nanmean(values)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"printed": 1, "ours": 1, "relation": "~"}, "relation"),
        ({"printed": 1, "ours": 1, "tolerance": -1}, "tolerance"),
        ({"printed": 1, "ours": 1, "threshold": 1}, "exactly one"),
        ({"ours": 1}, "exactly one"),
        ({"printed": 1}, "ours"),
        ({"printed": "1", "ours": 1}, "printed"),
    ],
)
def test_malformed_claim_is_rejected(report, arguments, message):
    with pytest.raises(ValueError, match=message):
        report.claim("one", "Fig. 1", **arguments)


def test_descriptions_are_tallied_apart_and_other_origins_not_at_all(report):
    for origin in ("paper", "variant", "ours"):
        report.claim(f"number, {origin}", "Eq. 1", 1, 1, origin=origin)
        report.claim(f"trend, {origin}", "Fig. 1", threshold=1.5, ours=1, relation=">=", origin=origin)
    table = gather_claims(report)

    counts = claims.count_verdicts(table)
    assert counts.loc[("spins", "printed number"), "reproduced"] == 1
    assert counts.loc[("spins", "description"), "differs"] == 1
    assert counts.sum(axis=None) == 2
    formatted = claims.format_claims(table)
    assert formatted.printed.tolist() == ["1", ""] * 3
    assert formatted.threshold.tolist() == ["", "≥ 1.5"] * 3
    sizes = {title: len(section) for title, section in group_claims(table).items() if len(section)}
    assert sizes == {
        "Printed numbers: reproduced": 1,
        "Descriptions: differs": 1,
        "Variants and additions": 4,
    }


@pytest.mark.parametrize("was_run_before", [False, True])
def test_user_data_does_not_change_scorecard(was_run_before):
    if was_run_before:
        report = Report("20_ising_vae", "the paper's data")
        report.claim("accuracy", "Fig. 1", 0.7, 0.7)
        report.claims()
    expected = claims.gather()

    report = Report("20_ising_vae", "my data", has_user_data=True)
    report.table(pd.Series([0.1]), "accuracy")
    report.claim("accuracy", "Fig. 1", 0.7, 0.1)
    report.claims()
    pd.testing.assert_frame_equal(claims.gather(), expected)


def test_claims_of_earlier_release_are_read():
    path = paths.get_results_path(NOTEBOOK, "claims.csv")
    path.parent.mkdir(parents=True)
    header = "where,statement,relation,printed,ours,error,tolerance,verdict,cause,scale"
    path.write_text(f"{header}\nEq. 8,Features,=,20,20,0,0,reproduced,,small\n")
    (row,) = claims.gather().query(f"notebook == '{NOTEBOOK}'").itertuples()
    assert (row.kind, row.printed, row.origin, row.cause) == ("printed number", 20, "paper", "")


def test_statement_stays_text_in_scorecard(report):
    statement = "=|M| <b>is</b>\nlinear"
    report.claim(statement, "Fig. 1", 1, 1)
    table = gather_claims(report)
    assert table.statement.tolist() == [statement]
    save_scorecard(table)
    assert (
        "| =&#124;M&#124; &lt;b&gt;is&lt;/b&gt; linear |"
        in paths.get_results_path("scorecard.md").read_text()
    )


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [(2.26914, 0.00423, "2.2691 ± 0.0042"), (50123.4, 312, "50,123 ± 312"), (7.4912e-5, 0, "7.491e-05")],
)
def test_error_determines_digits(value, error, expected):
    assert claims.format_measurement(value, error) == expected
