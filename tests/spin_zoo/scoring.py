"""The comparison of results with a system's known answer."""

import numpy as np

RIGHT, INCONCLUSIVE = "right", "inconclusive"
ERRORS = ("false none", "false transition", "wrong nature")


def classify_run(system, results):
    """Return RIGHT, INCONCLUSIVE or one of ERRORS for the list that `find_transitions` returned."""
    natures = [result.nature for result in results]
    found = [nature for nature in natures if nature != INCONCLUSIVE]
    if natures == [system.nature] * len(system.locations):
        return RIGHT
    if len(found) > len(system.locations):
        return "false transition"
    if set(found) - {system.nature}:
        return "wrong nature"
    return INCONCLUSIVE if INCONCLUSIVE in natures else "false none"


def compare_estimates(system, results):
    """Return the relative error and the pull of each estimate, with one row for each transition.

    A run that is not right is compared only by its location, if the system and the run each have one.
    """
    located = [result for result in results if np.isfinite(result.temperature)]
    if len(located) != len(system.locations):
        return []
    rows = []
    for result, location in zip(located, system.locations, strict=True):
        deviation = result.temperature - location
        row = {"Tc": deviation / (location or np.ptp(system.span))}
        if result.found:
            row["Tc pull"] = deviation / np.hypot(result.error, system.uncertainty)
        for (name, (value, error)), known in zip(result.exponents.iterrows(), system.exponents, strict=False):
            row |= {name: value / known - 1, f"{name} pull": (value - known) / error}
        rows.append(row)
    return rows
