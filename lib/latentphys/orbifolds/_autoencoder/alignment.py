"""Matching the geometries that a table records with those on which an encoder was trained.

The label L of a row is the index of its source: the geometry, the fixed points and the arithmetic.
"""

import dataclasses
from collections.abc import Sequence

import pandas as pd

from latentphys._utils.validation import check_instance, ensure_list
from latentphys.orbifolds._features.source import FeatureSource, get_sources


def resolve_table_sources(
    table: pd.DataFrame, geometry: str | Sequence[str], encoder_sources: list[FeatureSource]
) -> list[FeatureSource]:
    """Return the sources that `table` records, or else the encoder's sources for the names in `geometry`."""
    recorded_sources = get_sources(table)
    candidates = recorded_sources or encoder_sources
    candidates_by_name = {source.geometry_name.lower(): source for source in candidates}
    stated_sources = []
    for name in ensure_list(geometry):
        check_instance("geometry", name, str, "a geometry's name or a list of names")
        source = candidates_by_name.get(name.lower(), FeatureSource.parse(name))
        if recorded_sources and source not in recorded_sources:
            raise ValueError(f"geometry is {geometry!r}, but the table records {_format_sources(candidates)}")
        if encoder_sources and not recorded_sources and source not in encoder_sources:
            raise ValueError(
                f"geometry is {name!r}; the encoder was trained on {_format_sources(candidates)}"
            )
        stated_sources.append(source)
    return recorded_sources or stated_sources


def relabel_table(
    table: pd.DataFrame,
    table_sources: list[FeatureSource],
    encoder_sources: list[FeatureSource],
    trained_labels: list[int],
) -> pd.DataFrame:
    """Return `table`, whose labels index `table_sources`, with labels that index `encoder_sources`.

    `trained_labels` are the values of L in the encoder's training rows, and empty if it has no such column.
    """
    has_several_sources = len(table_sources) > 1
    if has_several_sources and trained_labels and "L" not in table:
        raise ValueError(f"table has no column L, which must distinguish {_format_sources(table_sources)}")
    trained_sources = {
        label: source
        for label, source in enumerate(encoder_sources)
        if label in trained_labels or not trained_labels
    }
    labels = table["L"] if has_several_sources and "L" in table else pd.Series(0, table.index)
    sources_by_label = dict(enumerate(table_sources))
    new_labels = {}
    for label in labels.unique().tolist() if "L" in table else sources_by_label:
        if label not in sources_by_label:
            raise ValueError(f"table has rows with L = {label}, but records {len(table_sources)} geometries")
        new_labels[label] = _find_label(sources_by_label[label], trained_sources)
    if trained_labels:
        return table.assign(L=labels.map(new_labels))
    return table.drop(columns="L", errors="ignore")


def _find_label(source: FeatureSource, trained_sources: dict[int, FeatureSource]) -> int:
    """Return the encoder's label for `source`, ignoring case, or raise an error that says how they differ."""
    labels = {str(trained_source).lower(): label for label, trained_source in trained_sources.items()}
    if str(source).lower() in labels:
        return labels[str(source).lower()]
    other_arithmetic = dataclasses.replace(source, floating_point=not source.floating_point)
    if str(other_arithmetic).lower() not in labels:
        raise ValueError(
            f"table was computed for the geometry and fixed points [{source}]; "
            f"the encoder was trained on {_format_sources(list(trained_sources.values()))}"
        )
    if source.floating_point:
        raise ValueError(
            "table holds the floating-point features of the authors' program, but the encoder was trained on "
            'exact features; use orbifolds.features or load_dataset("published-exact")'
        )
    raise ValueError(
        "table holds exact features, but the encoder was trained on the floating-point features of the "
        'authors\' program; use orbifolds.compute_published_features or load_dataset("published")'
    )


def _format_sources(sources: list[FeatureSource]) -> str:
    return ", ".join(f"[{source}]" for source in sources)
