"""Validation of the argument ``choices``, which the builders of datasets share."""

from collections.abc import Sequence

from latentphys._utils.validation import ArgumentTypeError, check_instance, describe_value
from latentphys.orbifolds._features.choices import Choice
from latentphys.orbifolds._geometry.geometry_file import GeometryLike, load_geometry


def check_choices(choices: Sequence[tuple[GeometryLike, Sequence[int]]]) -> list[Choice]:
    """Return the argument `choices` with loaded geometries and validated sectors."""
    description = "a list of (geometry, sectors) pairs, as choose returns it"
    try:
        pairs = [(name, sectors) for name, sectors in check_instance("choices", choices, (list, tuple))]
    except TypeError, ValueError:
        raise ArgumentTypeError(f"choices must be {description}, not {describe_value(choices)}") from None
    if not pairs:
        raise ValueError(f"choices must not be empty; it is {description}")
    checked: list[Choice] = []
    for name, sectors in pairs:
        geometry = load_geometry(name)
        checked.append((geometry, geometry.validate_sectors(sectors)))
    return checked
