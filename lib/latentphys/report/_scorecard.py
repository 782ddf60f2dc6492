"""The sections of the scorecard, and its files."""

import html

import pandas as pd

from latentphys import claims, paths
from latentphys.report._display import show_saved_files
from latentphys.report._files import encode_csv, save_results

NOTEBOOK = "90_scorecard"
_TARGET_COLUMNS = {claims.PRINTED_NUMBER: "printed", claims.DESCRIPTION: "threshold"}


def group_claims(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Divide claims into the sections of the scorecard, formatted for display.

    Parameters
    ----------
    table : DataFrame
        Claims, as returned by `latentphys.claims.gather`.

    Returns
    -------
    dict of str to DataFrame
        By title: one section for each kind of claim and verdict, and a last one for the claims that are not
        tallied. A section may be empty.

    Examples
    --------
    >>> from latentphys import claims
    >>> from latentphys.report import group_claims
    >>> list(group_claims(claims.gather()))[:2]
    ['Printed numbers: differs', 'Printed numbers: reproduced']
    """
    rows = claims.format_claims(table).astype(str)
    rows["where"] = rows["notebook"].str[:2] + ", " + rows["where"]
    rows["cause (scale)"] = (rows["cause"] + " (" + rows["scale"] + ")").str.strip()
    is_tallied = rows["origin"] == "paper"

    sections = {}
    for kind, target_column in _TARGET_COLUMNS.items():
        for verdict in (claims.DIFFERS, claims.REPRODUCED, claims.NOT_TESTABLE):
            note_column = "scale" if verdict == claims.REPRODUCED else "cause (scale)"
            columns = ["where", "statement", target_column, "ours", "tolerance", note_column]
            is_selected = is_tallied & (rows["kind"] == kind) & (rows["verdict"] == verdict)
            sections[f"{kind.capitalize()}s: {verdict}"] = rows.loc[is_selected, columns]

    rows["where (origin)"] = rows["where"] + " (" + rows["origin"] + ")"
    columns = ["where (origin)", "statement", "printed", "threshold", "ours", "tolerance", "verdict"]
    sections["Variants and additions"] = rows.loc[~is_tallied, [*columns, "cause (scale)"]]
    return {title: section.reset_index(drop=True) for title, section in sections.items()}


def save_scorecard(table: pd.DataFrame) -> None:
    """Write ``claims.csv`` and ``scorecard.md`` to ``data/results/`` in the output directory.

    Parameters
    ----------
    table : DataFrame
        Claims, as returned by `latentphys.claims.gather`.

    Examples
    --------
    >>> from latentphys import claims
    >>> from latentphys.report import save_scorecard
    >>> save_scorecard(claims.gather())
    {'text/html': '...scorecard.md...claims.csv...', 'text/plain': '<saved>'}
    """
    counts = claims.count_verdicts(table).reset_index()
    blocks = ["# Scorecard", f"Written by `{NOTEBOOK}`.", _format_markdown_table(counts)]
    for title, section in group_claims(table).items():
        if not section.empty:
            blocks += [f"## {title}", _format_markdown_table(section)]
    contents = {
        paths.get_results_path("scorecard.md"): ("\n\n".join(blocks) + "\n").encode(),
        paths.get_results_path("claims.csv"): encode_csv(table.reset_index(drop=True)),
    }
    backups = save_results(NOTEBOOK, contents)
    show_saved_files(*contents, backups=backups)


def _format_markdown_table(table: pd.DataFrame) -> str:
    separator = ["---"] * len(table.columns)
    rows = [table.columns.tolist(), separator, *table.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(map(_escape_markdown_cell, row))} |" for row in rows)


def _escape_markdown_cell(cell: object) -> str:
    return html.escape(str(cell), quote=False).replace("|", "&#124;").replace("\n", " ")
