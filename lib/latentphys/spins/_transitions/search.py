"""The order in which the analyses run.

1. Order that is linear in the spins is analysed over the whole range.
2. Products and overlaps are analysed where there is no linear order, because elsewhere they only follow it.
3. If nothing was found, every order parameter must pass the tests of `absence`.
4. If nothing was located, the learned energy gives its second opinion.
5. If nothing was found in flat rows, steps 2 and 4 are repeated for each shape that the rows could have.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy import ndimage

from latentphys import parallel
from latentphys.spins._transitions import bkt
from latentphys.spins._transitions.absence import MIN_MEAN_FIELD_SHARPNESS, find_missing_evidence
from latentphys.spins._transitions.anomalies import find_energy_anomaly
from latentphys.spins._transitions.comparison import MAX_CRITICAL_DECAY, compare_sizes
from latentphys.spins._transitions.crossing import PLANAR_DIMENSION, find_crossings
from latentphys.spins._transitions.findings import Finding
from latentphys.spins._transitions.jumps import find_jumps
from latentphys.spins._transitions.learned_energy import learn_energy
from latentphys.spins._transitions.modes import Candidate, Modes, compute_principal_modes
from latentphys.spins._transitions.multiplets import find_candidates
from latentphys.spins._transitions.overlaps import compute_overlap_modes, has_shared_pattern
from latentphys.spins._transitions.peak import analyse_single_size
from latentphys.spins._transitions.products import compute_product_modes, has_products
from latentphys.spins._transitions.result import Order, Transition, build_transition
from latentphys.spins._transitions.scan import MIN_POINT_COUNT, Geometry, Scan
from latentphys.spins._transitions.symmetry import count_preferred_directions, is_symmetric
from latentphys.spins.samples import Samples, select_evenly

type Refinement = Callable[[Scan, list[Modes]], list[Modes]]
"""Replaces the principal components of each lattice by other latent variables."""

MAX_NONLINEAR_SAMPLES = 200_000  # of each lattice, for the products and the energy
MAX_SECONDARY_SAMPLES = 20_000  # the same, when linear order has been found
XY_COMPONENTS = 2
CLOCK_STATE_COUNTS = range(5, 17)
CRITICAL_POINT_DIRECTIONS = (3, 4)  # planar order with this many directions has an ordinary transition
INSPECTED_SAMPLE_COUNT = 200


@dataclass
class Search:
    """The order parameters examined so far, and the findings made in them."""

    scan: Scan
    tested: list[Order] = field(default_factory=list)
    candidates: list[tuple[Candidate, Order]] = field(default_factory=list)
    findings: list[tuple[Finding, Candidate, Order]] = field(default_factory=list)

    @property
    def has_location(self) -> bool:
        """Whether any finding has a location."""
        return any(finding.is_located for finding, _, _ in self.findings)

    def add_findings(self, findings: list[Finding], candidate: Candidate, order: Order) -> None:
        """Record `candidate`, and those `findings` that no earlier order parameter has shown."""
        earlier = [finding for finding, _, _ in self.findings]
        self.candidates.append((candidate, order))
        for finding in findings:
            if finding not in earlier and not any(map(finding.repeats, earlier)):
                self.findings.append((finding, candidate, order))


def search_transitions(
    scan: Scan, component_count: int | None, refine: Refinement | None
) -> list[Transition]:
    """Return the results in order of their location. There is at least one, whose nature may be "none"."""
    search = Search(scan)
    _search_linear_order(search, component_count, refine)
    _search_nonlinear_order(search)
    if not search.findings:
        _test_absence(search)
    if not search.has_location and len(scan.lattices) > 1:
        _consult_energy(search)
    if not search.findings:
        _consult_other_shapes(search)
    if not search.findings:
        search.findings.append((Finding("none", estimator="no transition"), *search.candidates[0]))
    results = [build_transition(*entry, tuple(search.tested), scan) for entry in search.findings]
    return sorted(results, key=lambda result: np.nan_to_num(result.temperature, nan=np.inf))


def analyse_candidate(candidate: Candidate, geometry: Geometry, state_count: int = 0) -> list[Finding]:
    """Return what one order parameter shows, by the analysis that suits its symmetry.

    `state_count` is the number of states of a clock spin, or 0.
    """
    curves = [modes.curve for modes in candidate]
    if len(curves) == 1:
        return [analyse_single_size(curves[0])]
    if not is_symmetric(curves):
        return find_jumps(candidate)
    crossings = find_crossings(candidate, geometry)
    is_planar_vector = (
        geometry.dimension == PLANAR_DIMENSION and candidate[0].component_count == XY_COMPONENTS
    )
    if not is_planar_vector or any(finding.nature == "first order" for finding in crossings):
        return crossings

    # Chains that remain in one direction hide the others, but the spins of a clock model still show them.
    q = count_preferred_directions(candidate) or state_count
    if q in CRITICAL_POINT_DIRECTIONS:
        return crossings
    if q or not bkt.has_long_range_order(curves):
        return bkt.find_critical_phase_limits(curves, geometry, q)
    if not geometry.is_certain:  # order of a continuous symmetry shows that the lattice is not a plane
        return crossings
    advice = "long-range order on a plane seems to have no preferred direction: run the chains longer"
    findings = [replace(finding, nature="inconclusive", advice=advice) for finding in crossings]
    return findings or [Finding("inconclusive", advice=advice)]


def _search_linear_order(search: Search, component_count: int | None, refine: Refinement | None) -> None:
    scan = search.scan
    search.tested.append("linear")
    if scan.lattices[0].realisations is not None and not has_shared_pattern(scan):
        return
    lattices = _map_lattices(_compute_linear_modes, scan)
    if refine:
        lattices = refine(scan, lattices)
    state_count = _count_clock_states(scan.lattices[0])
    for candidate in find_candidates(lattices, component_count):
        search.add_findings(analyse_candidate(candidate, scan.geometry, state_count), candidate, "linear")


def _search_nonlinear_order(search: Search) -> None:
    scan = search.scan
    orders: list[Order] = []
    if has_products(scan):
        orders.append("products")
    if scan.lattices[0].realisations is not None:
        orders.append("overlap")
    if not orders:
        return

    is_secondary = search.has_location
    for low, high in _find_ranges_without_order(search):
        for order in orders:
            for candidate in _find_nonlinear_candidates(scan, order, low, high, is_secondary):
                findings = analyse_candidate(candidate, scan.geometry)
                if is_secondary:  # the range ends at a known transition, whose effects are not reported again
                    has_symmetry = is_symmetric([modes.curve for modes in candidate])
                    findings = [finding for finding in findings if finding.is_located and has_symmetry]
                search.add_findings(findings, candidate, order)
        search.tested += [order for order in orders if order not in search.tested]


def _find_nonlinear_candidates(
    scan: Scan, order: Order, low: float, high: float, is_secondary: bool
) -> list[Candidate]:
    if order == "overlap":
        all_samples = max(map(len, scan.lattices)) ** 2  # thinning could leave a realisation without a pair
        return [_map_lattices(compute_overlap_modes, scan.select_range(low, high, all_samples))]
    max_count = MAX_SECONDARY_SAMPLES if is_secondary else MAX_NONLINEAR_SAMPLES
    return find_candidates(_map_lattices(compute_product_modes, scan.select_range(low, high, max_count)))


def _find_ranges_without_order(search: Search) -> list[tuple[float, float]]:
    """Return the ranges in which no linear order parameter is ordered or critical."""
    scan = search.scan
    if len(scan.lattices) == 1:
        return [] if search.has_location else [(-np.inf, np.inf)]
    t = np.unique(scan.lattices[-1].temperatures)
    has_order = np.zeros(len(t), bool)
    for candidate, _ in search.candidates:
        curves = [modes.curve for modes in candidate]
        if is_symmetric(curves):
            comparison = compare_sizes(curves[0], curves[-1])
            is_sharp = comparison.sharpness - 2 * comparison.sharpness_error > MIN_MEAN_FIELD_SHARPNESS
            has_order |= (
                np.interp(t, comparison.temperature, is_sharp & (comparison.decay < MAX_CRITICAL_DECAY)) > 0
            )
    if not has_order.any():
        return [(-np.inf, np.inf)]
    runs = ndimage.find_objects(ndimage.label(~has_order)[0])
    ranges = [(t[run][0], t[run][-1]) for run in runs]
    return [limits for limits in ranges if scan.count_points(*limits) >= MIN_POINT_COUNT]


def _test_absence(search: Search) -> None:
    for candidate, order in search.candidates:
        if advice := find_missing_evidence([modes.curve for modes in candidate]):
            search.findings.append((Finding("inconclusive", advice=advice), candidate, order))
            return


def _consult_energy(search: Search) -> None:
    search.tested.append("energy")
    energy = learn_energy(search.scan.select_range(-np.inf, np.inf, MAX_NONLINEAR_SAMPLES))
    if energy is None:
        return
    candidates = [candidate for candidate, _ in search.candidates]
    finding = find_energy_anomaly(energy, candidates, search.scan.geometry.sides)
    if finding and (finding.is_located or not search.findings):
        search.findings.append((finding, energy, "energy"))


def _consult_other_shapes(search: Search) -> None:
    """Report a shape in which flat rows, which hide components and neighbours, would show a transition."""
    for shape, scan in search.scan.list_unflattened_readings():
        other = Search(scan, candidates=list(search.candidates))
        _search_nonlinear_order(other)
        if not other.has_location:
            _consult_energy(other)
        if other.has_location:
            advice = f"flat rows hide a transition if the configurations have the shape {shape}: reshape them"
            search.findings.append((Finding("inconclusive", advice=advice), *search.candidates[0]))
            return


def _map_lattices(function: Callable[[Scan, Samples], Modes], scan: Scan) -> list[Modes]:
    # A cluster would be sent every lattice with each task, so the scan is passed without its samples.
    bound = partial(function, replace(scan, lattices=[]))
    return parallel.run(bound, [(samples,) for samples in scan.lattices], "sizes", threads=True)


def _compute_linear_modes(scan: Scan, samples: Samples) -> Modes:
    return compute_principal_modes(
        samples, scan.coding.encode, scan.coding.unit, samples.configurations.shape[1:]
    )


def _count_clock_states(samples: Samples) -> int:
    """Return the number of distinct spins if it is that of a clock model with a critical phase, or else 0."""
    spins = samples.configurations[select_evenly(samples.temperatures, INSPECTED_SAMPLE_COUNT)]
    component_count = XY_COMPONENTS if spins.shape[-1] == XY_COMPONENTS else 1
    state_count = len(np.unique(spins.reshape(-1, component_count), axis=0))
    return state_count if state_count in CLOCK_STATE_COUNTS else 0
