"""The input of the analysis: the samples of each lattice size, and the geometry that they imply."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from latentphys._utils.validation import ArgumentTypeError, describe_value
from latentphys.spins._coding import Coding, fit_coding
from latentphys.spins.samples import MIN_SAMPLES_PER_POINT, Samples, join_samples

MIN_POINT_COUNT = 3
COMPONENT_COUNTS = (1, 2, 3)  # of a site, for flat rows
GUESSED_DIMENSIONS = (2, 3, 1)  # in order of preference; flat rows of any length fit the last


@dataclass(frozen=True)
class Geometry:
    """The lattices of a scan, from the smallest up.

    Attributes
    ----------
    sides : ndarray
        L of each lattice.
    possible_dimensions : tuple of int
        The values of d that fit the array shapes, the most likely first.
    is_certain : bool
        Whether d was given, or is the number of array axes that grow in proportion.
    component_axes : tuple of int
        The axes of a configuration that do not grow with the lattice. They index the components of a site.
    """

    sides: NDArray[np.float64]
    possible_dimensions: tuple[int, ...]
    is_certain: bool
    component_axes: tuple[int, ...]

    @property
    def dimension(self) -> int:
        """The most likely d."""
        return self.possible_dimensions[0]


@dataclass(frozen=True)
class Scan:
    """The samples of each lattice size, from the smallest up, with their common coding."""

    lattices: list[Samples]
    coding: Coding
    geometry: Geometry

    @property
    def control(self) -> str:
        """The name of the control parameter."""
        return self.lattices[0].control

    def select_range(self, low: float, high: float, max_count: int) -> Scan:
        """Return the points from `low` to `high`, with at most about `max_count` samples on each lattice."""
        lattices = []
        for samples in self.lattices:
            indices = np.flatnonzero((low <= samples.temperatures) & (samples.temperatures <= high))
            indices = indices[np.argsort(samples.temperatures[indices], kind="stable")]
            _, counts = np.unique(samples.temperatures[indices], return_counts=True)
            points = np.split(indices, np.cumsum(counts)[:-1])
            max_per_point = max(max_count // len(points), 10 * MIN_SAMPLES_PER_POINT)
            indices = np.concatenate([point[:: math.ceil(len(point) / max_per_point)] for point in points])
            lattices.append(samples if len(indices) == len(samples) else samples[indices])
        return replace(self, lattices=lattices)

    def count_points(self, low: float, high: float) -> int:
        """Return the smallest number of points from `low` to `high` that any lattice has."""
        points = (np.unique(samples.temperatures) for samples in self.lattices)
        return min(int(np.sum((low <= values) & (values <= high))) for values in points)

    def list_unflattened_readings(self) -> Iterator[tuple[str, Scan]]:
        """Yield flat rows as squares or cubes, with the components of a site first or last."""
        if self.geometry.is_certain and self.geometry.dimension == 1:
            return
        if any(samples.configurations[0].ndim > 1 for samples in self.lattices):
            return
        lengths = np.array([samples.configurations.shape[1] for samples in self.lattices])
        for d, component_count in product(set(self.geometry.possible_dimensions) - {1}, COMPONENT_COUNTS):
            sides = np.rint((lengths / component_count) ** (1 / d)).astype(int)
            if (component_count * sides**d != lengths).any():
                continue
            axes = ("L",) * d
            templates = (
                [(*axes, component_count), (component_count, *axes)] if component_count > 1 else [axes]
            )
            for template in templates:
                shapes = [
                    tuple(side if axis == "L" else component_count for axis in template)
                    for side in sides.tolist()
                ]
                lattices = [
                    replace(samples, configurations=samples.configurations.reshape(-1, *shape))
                    for samples, shape in zip(self.lattices, shapes, strict=True)
                ]
                yield (
                    f"({', '.join(map(str, template))})",
                    Scan(lattices, self.coding, infer_geometry(shapes, d)),
                )

    def describe(self) -> str:
        """Return how the data were read: sizes, dimension and kind."""
        geometry = self.geometry
        first = self.lattices[0]
        if geometry.is_certain:
            sizes = f"L = {', '.join(f'{side:.3g}' for side in geometry.sides)}, d = {geometry.dimension}"
        else:
            shapes = ("×".join(map(str, samples.configurations.shape[1:])) for samples in self.lattices)
            sizes = f"shape {', '.join(shapes)}, d unknown"
        component_count = math.prod(first.configurations.shape[1 + axis] for axis in geometry.component_axes)
        components = f" with {component_count} components" if component_count > 1 else ""
        return f'{sizes}, kind "{first.kind}"{components}, control {self.control}'


def build_scan(samples: Samples | Iterable[Samples], lattice_dimension: int | None) -> Scan:
    """Validate `samples`, join those of equal size, and infer the geometry."""
    sample_sets = list(samples) if isinstance(samples, Iterable) else [samples]
    if not sample_sets or not all(isinstance(sample_set, Samples) for sample_set in sample_sets):
        raise ArgumentTypeError(
            "samples must be one or more Samples(configurations, temperatures),"
            f" not {describe_value(samples)}"
        )
    forms = {
        (sample_set.kind, sample_set.control, sample_set.realisations is None) for sample_set in sample_sets
    }
    if len(forms) > 1:
        raise ValueError("all samples must agree in kind and control, and in whether they have realisations")

    sizes = sorted({sample_set.configurations[0].size for sample_set in sample_sets})
    lattices = [
        join_samples([sample_set for sample_set in sample_sets if sample_set.configurations[0].size == size])
        for size in sizes
    ]
    for lattice in lattices:
        _check_points(lattice)
    coding = fit_coding([lattice.configurations for lattice in lattices], sample_sets[0].kind)
    shapes = [lattice.configurations.shape[1:] for lattice in lattices]
    return Scan(lattices, coding, infer_geometry(shapes, lattice_dimension))


def infer_geometry(shapes: list[tuple[int, ...]], lattice_dimension: int | None) -> Geometry:
    """Return the geometry of configurations with the given `shapes`. Rows of 64 and 256 leave d open."""
    smallest, largest = shapes[0], shapes[-1]
    growth_factors: list[float] = []
    component_axes: tuple[int, ...] = ()
    if len(shapes) > 1 and len({len(shape) for shape in shapes}) == 1:
        factors = np.divide(largest, smallest)
        growth_factors = factors[factors != 1].tolist()
        component_axes = tuple(np.flatnonzero(factors == 1).tolist())
    site_counts = np.array([math.prod(shape) for shape in shapes])
    site_counts //= math.prod(smallest[axis] for axis in component_axes)

    dimensions: tuple[int, ...]
    if lattice_dimension is not None:
        dimensions = (lattice_dimension,)
        is_certain = True
    elif len(growth_factors) > 1:
        dimensions = (len(growth_factors),)
        # Axes that grow at different rates, such as (L, L²), are not equivalent directions.
        is_certain = math.log(max(growth_factors)) < 1.5 * math.log(min(growth_factors))
    else:
        ratios = site_counts // np.gcd.reduce(site_counts)
        dimensions = tuple(
            d for d in GUESSED_DIMENSIONS if (np.round(ratios ** (1 / d)) ** d == ratios).all()
        )
        is_certain = False
    return Geometry(site_counts ** (1 / dimensions[0]), dimensions, is_certain, component_axes)


def _check_points(samples: Samples) -> None:
    shape = samples.configurations.shape[1:]
    values, counts = np.unique(samples.temperatures, return_counts=True)
    if counts.min() < MIN_SAMPLES_PER_POINT:
        raise ValueError(
            f"samples of shape {shape} have {counts.min()} configurations at {samples.control} ="
            f" {values[counts.argmin()]:g}, and each temperature needs {MIN_SAMPLES_PER_POINT}."
            " Round temperatures that vary continuously. If the configurations start with two axes"
            " (temperatures, samples), give the temperatures that shape"
        )
    if len(values) < MIN_POINT_COUNT:
        number = ("one temperature", "two temperatures")[len(values) - 1]
        raise ValueError(f"samples of shape {shape} have {number}; at least three are needed")
