"""The report of one notebook."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from latentphys import paths
from latentphys._testing import records, summaries
from latentphys._utils.files import write_atomically
from latentphys._utils.validation import check_array, check_boolean, check_instance, check_real
from latentphys.claims import Claim, Origin, Relation, format_claims, tabulate_claims
from latentphys.report import _figure_files
from latentphys.report._display import show_image, show_note, show_saved_files, show_table
from latentphys.report._files import encode_csv, save_results, write_result

CLAIM_SLACK = 3  # errors by which a claim with a drift may move in the regression, in addition to the drift


class _PendingClaim(NamedTuple):
    claim: Claim
    drift: float | None


class Report:
    """Display, save and record the results of one notebook. Creating a report also sets the plot style.

    A file that would be replaced by different content is first copied to ``earlier/<notebook>/`` in the
    output directory.

    Parameters
    ----------
    notebook : str
        The notebook's name. Its first digit selects the directory of the figures: 1 for ``orbifolds``, 2 for
        ``spins``, 3 for ``neutrinos``, and ``overview`` otherwise.
    scale : str
        The size of the run, such as ``"L = 28, 4 epochs"``. It is shown with every result.
    has_user_data : bool, default False
        Whether the notebook runs on data other than the paper's. If so, claims are neither scored nor saved,
        and the scorecard is unaffected. The attribute of the same name may be set later.

    Notes
    -----
    The notebook regression compares each recorded number with a reference: integers exactly, and other
    numbers within `tolerance` times their magnitude. Long float32 training diverges between CPUs, so its
    results specify a `drift` instead: the allowed change at the laptop profile, relative to the largest
    number of the same curve or column.

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys.report import Report
    >>> report = Report("my_notebook", scale="L = 8")
    >>> report.table(pd.DataFrame({"Tc": [2.27]}), "estimate")
    {...'<table estimate>'}
    {...'<saved>'}
    >>> (report.folder / "data/results/my_notebook/estimate.csv").read_text().split()
    ['Tc', '2.27']
    """

    def __init__(self, notebook: str, scale: str, has_user_data: bool = False) -> None:
        self.notebook = paths.escape_file_name(check_instance("notebook", notebook, str))
        self.scale = check_instance("scale", scale, str)
        self.has_user_data = check_boolean("has_user_data", has_user_data)
        self._claims: dict[tuple[str, str], _PendingClaim] = {}
        self._record: records.Record = {}
        _figure_files.apply_style()

    def figure(
        self,
        figure: Figure,
        name: str,
        tolerance: float = 1e-6,
        drift: float | None = None,
        scale: str | None = None,
    ) -> None:
        """Stamp the scale on a figure, save it as ``figures/<paper>/<name>.png`` and PDF, and display it.

        Parameters
        ----------
        figure : matplotlib.figure.Figure
            The figure, which is closed afterwards.
        name : str
            The file name, without a suffix.
        tolerance : float, default 1e-6
            The regression's relative tolerance for each number.
        drift : float, optional
            The regression's allowance for results of long float32 training.
        scale : str, optional
            The size of the run behind this figure, if it is not the report's.
        """
        check_instance("figure", figure, Figure)
        stem = paths.escape_file_name(check_instance("name", name, str))
        stamp = self._resolve_scale(scale)
        entry = _create_entry(summaries.summarise_figure(figure), tolerance, drift)

        figure.text(1, -0.005, stamp, ha="right", va="top", size=7, color="0.4", parse_math=False)
        encoded = _figure_files.encode_figure(figure)
        plt.close(figure)
        directory = paths.output() / "figures" / paths.get_paper_name(self.notebook)
        contents = {directory / f"{stem}.png": encoded.png, directory / f"{stem}.pdf": encoded.pdf}
        backups = save_results(self.notebook, contents)
        self._update_record({f"figure {name}": entry})

        mime_type, preview = _figure_files.encode_preview(encoded.png)
        show_image(mime_type, preview, name, figure.get_figwidth())
        show_saved_files(*contents, backups=backups)

    def table(
        self,
        table: pd.DataFrame | pd.Series,
        name: str,
        tolerance: float = 1e-6,
        drift: float | None = None,
        scale: str | None = None,
    ) -> None:
        """Save a table as ``data/results/<notebook>/<name>.csv``, and display it with its scale.

        Parameters
        ----------
        table : DataFrame or Series
            The table. In the file, an apostrophe precedes each string that a spreadsheet would evaluate as a
            formula, such as ``=1+1``.
        name : str
            The file name, without a suffix.
        tolerance : float, default 1e-6
            The regression's relative tolerance for each number.
        drift : float, optional
            The regression's allowance for results of long float32 training.
        scale : str, optional
            The size of the run behind this table, if it is not the report's.
        """
        check_instance("table", table, (pd.DataFrame, pd.Series))
        frame = pd.DataFrame(table)
        path = self._get_table_path(name)
        caption = self._resolve_scale(scale)
        entry = _create_entry(summaries.summarise_table(frame), tolerance, drift)

        backups = save_results(self.notebook, {path: encode_csv(frame)})
        self._update_record({f"table {name}": entry})
        show_table(frame, name, caption)
        show_saved_files(path, backups=backups)

    def claim(
        self,
        statement: str,
        where: str,
        printed: float | None = None,
        ours: ArrayLike | None = None,
        error: float | None = None,
        tolerance: float = 0.0,
        relation: Relation = "=",
        testable: bool = True,
        cause: str = "",
        scale: str | None = None,
        origin: Origin = "paper",
        drift: float | None = None,
        *,
        threshold: float | None = None,
    ) -> None:
        """Add a claim, whose verdict is computed from ``ours relation printed`` or from `threshold`.

        Parameters
        ----------
        statement : str
            What is claimed. A later claim with the same `statement` and `where` replaces this one.
        where : str
            The section, figure or equation of the paper.
        printed : float, optional
            The number that the paper prints. Exactly one of `printed` and `threshold` is required.
        ours : float or array_like of shape (seeds,)
            Our value, or one value for each seed. The latter gives their mean and standard deviation, and a
            verdict only if there are three seeds and two standard deviations would not change it.
        error : float, optional
            The error of a single value.
        tolerance : float, default 0
            The absolute amount by which the relation may be violated.
        relation : {"=", ">=", "<="}, default "="
            How `ours` is compared with `printed` or `threshold`.
        testable : bool, default True
            False gives the verdict "not testable at this scale".
        cause : str, optional
            The explanation to show if the claim is not reproduced.
        scale : str, optional
            The size of the run behind this claim, if it is not the report's.
        origin : {"paper", "variant", "ours"}, default "paper"
            ``"variant"`` marks the paper's statement in a changed setting, and ``"ours"`` a statement that
            the paper does not make. Neither is tallied.
        drift : float, optional
            The regression's allowance for this claim, in place of that given to `claims`.
        threshold : float, optional
            Our quantification of a statement that the paper makes in words or by a figure. Such descriptions
            are tallied apart from printed numbers.

        Raises
        ------
        ValueError
            If neither or both of `printed` and `threshold` are given, or an argument is invalid.
        """
        values = np.asarray(ours)
        values = values.astype(float) if values.dtype == bool else values
        values = check_array("ours", values if ours is not None else None, finite=False)
        seed_values = pd.Series(values.ravel()).dropna()
        if len(seed_values) > 1:
            error = seed_values.std()
        claim = Claim(
            statement=check_instance("statement", statement, str),
            where=check_instance("where", where, str),
            printed=None if printed is None else check_real("printed", printed),
            threshold=None if threshold is None else check_real("threshold", threshold),
            ours=float(seed_values.mean()),
            error=0.0 if error is None else float(check_array("error", error, shape=(), finite=False)),
            tolerance=float(check_array("tolerance", tolerance, shape=(), finite=False)),
            relation=relation,
            testable=check_boolean("testable", testable),
            cause=check_instance("cause", cause, str),
            scale=self._resolve_scale(scale),
            origin=origin,
        )
        if values.ndim:
            claim = claim.apply_seed_rule(len(seed_values))
        self._claims[where, statement] = _PendingClaim(claim, _check_drift(drift))

    def claims(self, tolerance: float = 1e-6, drift: float | None = None) -> None:
        """Save the claims as ``data/results/<notebook>/claims.csv``, and display them.

        Parameters
        ----------
        tolerance : float, default 1e-6
            The regression's relative tolerance for each of our values.
        drift : float, optional
            The regression's allowance for results of long float32 training. A claim with a drift may also
            move by three times its error.
        """
        if self.has_user_data:
            show_note("The paper's claims are not scored on your own data. The scorecard is unchanged.")
            return
        entries = {}
        for number, (claim, claim_drift) in enumerate(self._claims.values(), start=1):
            key = f"claim {number}, {claim.where}: {summaries.NUMBER_PATTERN.sub('#', claim.statement)}"
            summary = _summarise_claim(claim)
            entries[key] = _create_entry(summary, tolerance, claim_drift or drift, CLAIM_SLACK * claim.error)
        table = tabulate_claims(pending.claim for pending in self._claims.values())
        path = self._get_table_path("claims")

        backups = save_results(self.notebook, {path: encode_csv(table)})
        self._update_record(entries)
        show_table(self._format_claims(table), "claims", self.scale, rows=None)
        show_saved_files(path, backups=backups)

    @property
    def folder(self) -> Path:
        """The directory for the user's own files: the output directory, but never the checkout itself."""
        return paths.get_user_output_directory()

    def file(self, name: str) -> Path:
        """Return the path of a file directly inside `folder`.

        Parameters
        ----------
        name : str
            The file name. Path separators, control characters and a leading dot are percent-encoded.

        Returns
        -------
        Path
            The path. The file is not created.
        """
        return paths.get_user_output_path(check_instance("name", name, str))

    @contextmanager
    def product(self, name: str) -> Iterator[Path]:
        """Write a file of the user's own to `folder`, as in ``with report.product(name) as path:``.

        Parameters
        ----------
        name : str
            The file name, as for `file`.

        Yields
        ------
        Path
            A temporary path with the same suffix. If the block succeeds, that file becomes `name`.
        """
        path = self.file(name)
        backups: list[Path] = []
        with write_result(self.notebook, path, backups) as temporary:
            yield temporary
        show_saved_files(path, backups=backups)

    def export_table(self, table: pd.DataFrame, name: str) -> None:
        """Write a table of the user's own to `folder` as CSV, without displaying or recording it.

        Parameters
        ----------
        table : DataFrame
            The table. Its index is written unless it holds only row numbers. Strings are escaped as by
            `table`.
        name : str
            The file name, with its suffix, as for `file`.
        """
        content = encode_csv(check_instance("table", table, pd.DataFrame))
        with self.product(name) as path:
            path.write_bytes(content)

    def _resolve_scale(self, scale: str | None) -> str:
        return check_instance("scale", self.scale if scale is None else scale, str) or self.scale

    def _get_table_path(self, name: str) -> Path:
        stem = paths.escape_file_name(check_instance("name", name, str))
        return paths.get_results_path(self.notebook, f"{stem}.csv")

    def _update_record(self, entries: records.Record) -> None:
        """Rewrite record.json, which describes the results of this report only."""
        self._record |= entries
        with write_atomically(paths.get_results_path(self.notebook, records.RECORD_NAME)) as temporary:
            temporary.write_text(records.format_record(self._record), "utf-8")

    def _format_claims(self, table: pd.DataFrame) -> pd.DataFrame:
        """Format claims for display, without the columns in which every row has the usual value."""
        formatted = format_claims(table).drop(columns=["kind", "scale"])
        notes = []
        for cause, scale in zip(table["cause"], table["scale"], strict=True):
            notes.append(cause if scale == self.scale else f"{cause} ({scale})".strip())
        formatted["cause"] = notes
        usual_values = {"printed": "", "threshold": "", "tolerance": "0", "cause": "", "origin": "paper"}
        constant = [column for column, value in usual_values.items() if (formatted[column] == value).all()]
        return formatted.drop(columns=constant).rename(columns={"cause": "cause (scale)"})


def _summarise_claim(claim: Claim) -> records.Summary:
    target_name = "threshold" if claim.printed is None else "printed"
    return {
        target_name: records.round_for_record([claim.target]),
        "ours": records.round_for_record([claim.ours]),
        "verdict": claim.verdict,
    }


def _check_drift(drift: float | None) -> float | None:
    return None if drift is None else check_real("drift", drift, minimum=0)


def _create_entry(
    summary: records.Summary, tolerance: float, drift: float | None, slack: float = 0
) -> records.Entry:
    tolerance = check_real("tolerance", tolerance, minimum=0)
    return records.create_entry(summary, tolerance, _check_drift(drift), slack)
