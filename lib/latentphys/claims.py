"""The papers' checkable statements, their computed verdicts, and the scorecard that tallies them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from latentphys import paths
from latentphys._utils.formatting import format_measurement, unescape_formula
from latentphys._utils.validation import check_choice, check_instance

__all__ = ["count_verdicts", "format_claims", "format_measurement", "gather"]

type Relation = Literal["=", ">=", "<="]
type Origin = Literal["paper", "variant", "ours"]

REPRODUCED = "reproduced"
DIFFERS = "differs"
NOT_TESTABLE = "not testable at this scale"
VERDICTS = (REPRODUCED, DIFFERS, NOT_TESTABLE)

PRINTED_NUMBER = "printed number"
DESCRIPTION = "description"
KINDS = (PRINTED_NUMBER, DESCRIPTION)

MIN_SEED_COUNT = 3  # the fewest seeds from which a spread is estimated
SEED_MARGIN = 2  # standard deviations by which the mean must be able to move without changing the verdict
RELATIVE_ROUNDING = 1e-12  # float64 rounding must not decide a verdict at the edge of the tolerance

COLUMNS = [
    "where",
    "statement",
    "kind",
    "relation",
    "printed",
    "threshold",
    "ours",
    "error",
    "tolerance",
    "verdict",
    "cause",
    "scale",
    "origin",
]
_STRING_COLUMNS = ["where", "statement", "cause", "scale"]
_RELATION_PREFIXES = {"=": "", ">=": "≥ ", "<=": "≤ "}


@dataclass(frozen=True)
class Claim:
    """The statement ``ours relation target``, which is reproduced if it holds within `tolerance`.

    The target is either `printed`, a number in the paper, or `threshold`, which quantifies a statement that
    the paper makes in words or by a figure. `latentphys.report.Report.claim` describes the fields.
    """

    statement: str
    where: str
    printed: float | None
    ours: float
    error: float
    tolerance: float
    relation: Relation
    testable: bool
    cause: str
    scale: str
    origin: Origin = "paper"
    threshold: float | None = None

    def __post_init__(self) -> None:
        """Validate the fields on which the verdict depends."""
        check_choice("origin", self.origin, get_args(Origin.__value__))
        check_choice("relation", self.relation, get_args(Relation.__value__))
        if not self.tolerance >= 0:
            raise ValueError(
                f"claim {self.statement!r} needs a tolerance of at least 0, not {self.tolerance}"
            )
        if (self.printed is None) == (self.threshold is None):
            raise ValueError(f"claim {self.statement!r} needs exactly one of printed and threshold")

    @property
    def kind(self) -> str:
        """`PRINTED_NUMBER` or `DESCRIPTION`."""
        return DESCRIPTION if self.printed is None else PRINTED_NUMBER

    @property
    def target(self) -> float:
        """The printed number or the threshold, whichever is set."""
        return next(value for value in (self.printed, self.threshold) if value is not None)

    @property
    def verdict(self) -> str:
        """One of `VERDICTS`."""
        if not self.testable:
            return NOT_TESTABLE
        difference = self.ours - self.target
        violation = {"=": abs(difference), ">=": -difference, "<=": difference}[self.relation]
        allowed_violation = self.tolerance + RELATIVE_ROUNDING * abs(self.target)
        return REPRODUCED if violation <= allowed_violation else DIFFERS

    def apply_seed_rule(self, seed_count: int) -> Claim:
        """Return this claim, marked as not testable if another seed could change its verdict.

        `ours` is the mean over `seed_count` seeds, and `error` is their standard deviation.
        """
        if not self.testable:
            return self
        if seed_count < MIN_SEED_COUNT:
            return replace(self, testable=False, cause="A verdict needs three seeds.")
        for shift in (-SEED_MARGIN * self.error, SEED_MARGIN * self.error):
            if replace(self, ours=self.ours + shift).verdict != self.verdict:
                return replace(self, testable=False, cause="Another seed could change the verdict.")
        return self


def tabulate_claims(claims: Iterable[Claim]) -> pd.DataFrame:
    """Return one row for each claim, with `COLUMNS`. The cause of a reproduced claim is left empty."""
    rows = [[getattr(claim, column) for column in COLUMNS] for claim in claims]
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"printed": float, "threshold": float})
    table["cause"] = table["cause"].where(table["verdict"] != REPRODUCED, "")
    return table


def gather() -> pd.DataFrame:
    """Collect the claims of all notebooks.

    A notebook that has been run into the output directory contributes the claims of that run. Every other
    notebook contributes the claims that are bundled with the package.

    Returns
    -------
    DataFrame
        One row for each claim. ``kind`` is ``"printed number"``, with the paper's value in ``printed``, or
        ``"description"``, with our threshold in ``threshold``; the other of the two is NaN. ``source`` is
        ``"this run"`` or ``"shipped"``. The remaining columns are ``paper``, ``notebook``, ``verdict`` and
        the arguments of `latentphys.report.Report.claim`.

    Examples
    --------
    >>> from latentphys import claims
    >>> sorted(set(claims.gather()["source"]))
    ['shipped']
    """
    directories = {"shipped": paths.data("results"), "this run": paths.get_results_path()}
    files: dict[str, tuple[str, Path]] = {}
    for source, directory in directories.items():
        for path in directory.glob("*/claims.csv"):
            files[path.parent.name] = (source, path)

    rows = []
    for notebook, (source, path) in sorted(files.items()):
        provenance = {"paper": paths.get_paper_name(notebook), "notebook": notebook, "source": source}
        rows += [row | provenance for row in _read_claims(path).to_dict("records")]
    return pd.DataFrame(rows, columns=["paper", "notebook", *COLUMNS, "source"])


def count_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Tally the papers' own claims, with printed numbers apart from descriptions.

    Parameters
    ----------
    table : DataFrame
        Claims, as returned by `gather`. Only rows whose ``origin`` is ``"paper"`` are counted.

    Returns
    -------
    DataFrame
        The number of claims, with a row for each paper and kind and a column for each verdict.

    Examples
    --------
    >>> from latentphys import claims
    >>> claims.count_verdicts(claims.gather()).loc["spins"].index.tolist()
    ['printed number', 'description']
    """
    check_instance("table", table, pd.DataFrame)
    paper_claims = table[table["origin"] == "paper"]
    index = pd.MultiIndex.from_product([list(paths.PAPERS.values()), KINDS], names=["paper", "kind"])
    counts = pd.crosstab([paper_claims["paper"], paper_claims["kind"]], paper_claims["verdict"])
    return counts.reindex(index=index, columns=list(VERDICTS), fill_value=0).rename_axis(columns=None)


def format_claims(table: pd.DataFrame) -> pd.DataFrame:
    """Convert the numbers of a table of claims to strings for display.

    Parameters
    ----------
    table : DataFrame
        Claims, as returned by `gather`.

    Returns
    -------
    DataFrame
        A copy in which ``relation`` is merged into ``printed`` and ``threshold``, and ``error`` into
        ``ours``.

    Examples
    --------
    >>> from latentphys import claims
    >>> "error" in claims.format_claims(claims.gather())
    False
    """
    check_instance("table", table, pd.DataFrame)
    formatted = table.drop(columns=["relation", "error"])
    for column in ("printed", "threshold"):
        formatted[column] = list(map(_format_target, table["relation"], table[column], strict=True))
    formatted["ours"] = list(map(format_measurement, table["ours"], table["error"], strict=True))
    formatted["tolerance"] = [format_measurement(float(f"{value:.2g}")) for value in table["tolerance"]]
    return formatted


def _format_target(relation: str, value: float) -> str:
    return "" if math.isnan(value) else f"{_RELATION_PREFIXES[relation]}{value:,.7g}"


def _read_claims(path: Path) -> pd.DataFrame:
    """Read one notebook's claims.csv, supplying the columns that earlier releases did not write."""
    missing_values = {column: [""] for column in COLUMNS if column not in _STRING_COLUMNS}
    string_types = dict.fromkeys(_STRING_COLUMNS, str)
    table = pd.read_csv(path, dtype=string_types, keep_default_na=False, na_values=missing_values)
    table[_STRING_COLUMNS] = table[_STRING_COLUMNS].map(unescape_formula)
    defaults: dict[str, str | float] = {"origin": "paper", "kind": PRINTED_NUMBER, "threshold": math.nan}
    return table.assign(**{column: value for column, value in defaults.items() if column not in table})
