"""The files and the notebook outputs of a report."""

import csv
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn

from latentphys import figures, paths
from latentphys._utils.formatting import escape_formula, unescape_formula
from latentphys.report import Report
from support.files import read_directory


@pytest.fixture
def displayed_html(monkeypatch):
    """Collect the HTML of each output that the test displays."""
    outputs = []
    monkeypatch.setattr(
        "latentphys.report._display.display", lambda data, **_: outputs.append(data["text/html"])
    )
    return outputs


def save_results(report, value):
    report.table(pd.Series([value]), "loss")
    figure, ax = plt.subplots()
    ax.plot([0, value])
    report.figure(figure, "loss")


def read_backups():
    return set(read_directory(paths.output() / "earlier").values())


def test_figure_files_are_small_and_reproducible():
    runs = []
    for _ in range(2):
        report = Report("20_toy", "label with $ and \\")
        figure, ax = plt.subplots()
        ax.scatter(*np.random.default_rng(0).normal(size=(2, 20_000)), s=2)
        report.figure(figure, "cloud")
        runs.append(read_directory(paths.output()))
    assert runs[0] == runs[1]
    assert len(runs[0]["figures/spins/cloud.pdf"]) < 150_000


def test_style_uses_colourblind_palette():
    Report("20_toy", "")
    assert seaborn.color_palette().as_hex() == seaborn.color_palette("colorblind").as_hex()


def test_names_stay_inside_output_directory():
    names = ["a b", 'it\'s "x"', "../up", "..", "/top", "a/b", "a%2Fb", "a\\b", "~", "v1.2"]
    report = Report("20_toy", "")
    for name in names:
        report.file(name).write_text(name)
        report.table(pd.Series([1]), name)
    report.figure(figures.flowchart({"a": (0, 0, "A"), "b": (1, 0, "B")}, [("a", "b", "then")]), "../v1.2")

    assert [report.file(name).read_text() for name in names] == names
    assert {report.file(name).resolve().parent for name in names} == {paths.output()}
    assert len(list(paths.get_results_path("20_toy").glob("*.csv"))) == len(names)
    assert len(list(paths.output().glob("figures/spins/*v1.2.p[nd][gf]"))) == 2
    assert list(paths.output().parent.iterdir()) == [paths.output()]


@pytest.mark.parametrize("cause", ["the same cell", "another run"])
def test_replaced_results_are_backed_up(cause):
    report = Report("20_toy", "")
    save_results(report, 1)
    first_run = read_directory(paths.output())
    del first_run["data/results/20_toy/record.json"]
    save_results(report if cause == "the same cell" else Report("20_toy", ""), 2)
    assert read_backups() == set(first_run.values())
    assert paths.get_results_path("20_toy", "loss.csv").read_text() == "0\n2\n"


def test_figure_of_another_notebook_is_backed_up():
    save_results(Report("first", ""), 1)
    first_figure = (paths.output() / "figures/overview/loss.png").read_bytes()
    save_results(Report("second", ""), 2)
    assert first_figure in read_backups()


def test_edited_table_is_backed_up_and_other_results_stay():
    save_results(Report("20_toy", ""), 1)
    paths.get_results_path("20_toy", "loss.csv").write_text("my edit")
    Report("20_toy", "").table(pd.Series([1]), "loss")
    assert read_backups() == {b"my edit"}
    assert (paths.output() / "figures/spins/loss.png").exists()


def test_concurrent_runs_lose_no_table(displayed_html):
    reports = [Report("20_toy", "") for _ in range(8)]
    with ThreadPoolExecutor(len(reports)) as pool:
        list(pool.map(lambda seed: reports[seed].export_table(pd.DataFrame([seed]), "a.csv"), range(8)))
    assert set(read_directory(paths.output()).values()) == {f"0\n{seed}\n".encode() for seed in range(8)}


def test_product_keeps_its_name_and_links_to_backup(displayed_html, monkeypatch):
    monkeypatch.setenv("LATENTPHYS_NOTEBOOKS", str(paths.output() / "notebooks"))
    for content in "xyxz":
        with Report("20_toy", "").product("my models.csv") as path:
            path.write_text(content)
    assert (paths.output() / "my models.csv").read_text() == "z"
    assert read_backups() == {b"x", b"y"}
    assert 'href="../my%20models.csv"' in displayed_html[-1]
    assert 'href="../earlier/20_toy/my%20models-' in displayed_html[-1]


def test_labels_stay_text_in_csv_and_html(displayed_html):
    labels = ["=1+1", "@A1", "+A1", "-A1", "<b>bold</b>", "$a^$", "two\n#lines", "-1/3", "-0.5"]
    table = pd.DataFrame({"=name": labels, "value": -1.5}, index=pd.Index(labels, name="@label"))
    table["category"] = pd.Categorical(labels)
    Report("20_toy", "<i>").table(table, "labels")

    with paths.get_results_path("20_toy", "labels.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    expected = ["'=1+1", "'@A1", "'+A1", "'-A1", *labels[4:]]
    assert header == ["'@label", "'=name", "value", "category"]
    assert rows == [[label, label, "-1.5", label] for label in expected]
    assert table["=name"].tolist() == labels
    assert "<b>" not in displayed_html[0]
    assert "<i>" not in displayed_html[0]
    assert "mathjax_ignore" in displayed_html[0]


def test_formula_escaping_is_reversible():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        label = "".join(rng.choice(list("'=+-@1./a\n"), size=rng.integers(5)))
        assert unescape_formula(escape_formula(label)) == label
        assert len(label) == 1 or not escape_formula(label).startswith(("=", "@"))


@pytest.mark.parametrize(
    ("boxes", "arrows", "message"),
    [
        ({}, [], "boxes"),
        ({"a": (0, "A")}, [], r"boxes\['a'\]"),
        ({"a": (0, 0, "A")}, [("a", "b")], "arrows 'b'"),
        ({"a": (0, 0, "A")}, [("a",)], "arrows"),
    ],
)
def test_malformed_flowchart_is_rejected(boxes, arrows, message):
    with pytest.raises(ValueError, match=message):
        figures.flowchart(boxes, arrows)
    plt.close("all")
