"""The scans of the zoo, with their known answers.

Transition points and exponents are exact where a model is solved. The others are commonly quoted Monte Carlo
values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from latentphys import spins
from spin_zoo import models


@dataclass
class System:
    """A scan whose points are sampled independently. `uncertainty` is the error of the known `locations`."""

    draw: Callable
    sizes: tuple
    span: tuple
    nature: str = "none"
    locations: tuple = ()
    exponents: tuple = ()  # nu and beta / nu
    kind: str = "spins"
    point_count: int = 11
    sample_count: int = 2000
    uncertainty: float = 0

    @property
    def controls(self):
        return np.linspace(*self.span, self.point_count)

    def sample(self, seed):
        """Return one `Samples` for each size."""
        rng = np.random.default_rng(seed)
        return [self.sample_size(size, rng) for size in self.sizes]

    def sample_size(self, size, rng):
        points = [self.draw(size, control, self.sample_count, rng) for control in self.controls]
        return spins.Samples(np.concatenate(points), self.controls.repeat(self.sample_count), self.kind)


@dataclass
class SingleChain(System):
    """A scan by one Metropolis chain, which visits the points from `span[0]` to `span[1]`."""

    point_count: int = 7
    sample_count: int = 200

    def sample_size(self, size, rng):
        points = []
        for control in self.controls:
            previous = points[-1][-1] if points else None
            points.append(self.draw(size, control, self.sample_count, rng, previous))
        return spins.Samples(np.concatenate(points), self.controls.repeat(self.sample_count), self.kind)


@dataclass
class Disordered(System):
    """A scan with `sample_count` configurations at each point for each realisation of the disorder."""

    sample_count: int = 20
    realisation_count: int = 100

    def sample_size(self, size, rng):
        scans = np.array(
            [self.draw(size, self.controls, self.sample_count, rng) for _ in range(self.realisation_count)]
        )
        realisations, points, _ = np.indices(scans.shape[:3]).reshape(3, -1)
        configurations = scans.reshape(-1, *scans.shape[3:])
        return spins.Samples(configurations, self.controls[points], self.kind, realisations)


def compute_potts_tc(q):
    return 1 / np.log(1 + np.sqrt(q))


CONTINUOUS, FIRST_ORDER, BKT = "continuous", "first order", "BKT"
ISING_TC, XY_TC = spins.ISING_TC, spins.XY_TC
CUBIC_ISING_TC, PLANAR_XY_TC, TRIANGULAR_TC = 4.51152, 0.8929, 4 / np.log(3)
ISING, POTTS_3, CUBIC_ISING, CUBIC_XY = (1, 1 / 8), (5 / 6, 2 / 15), (0.62997, 0.51815), (0.6717, 0.5191)
SQUARES, SMALL_SQUARES, CUBES = (8, 16, 32), (8, 16, 24), (4, 6, 10)
SPARSE = {"point_count": 5, "sample_count": 100}
BAXTER_WU = [[(0, 0), (1, 0), (1, 1)], [(0, 0), (0, 1), (1, 1)]]
PLAQUETTE = [[(0, 0), (1, 0), (0, 1), (1, 1)]]

# fmt: off
WELL_MADE = {
    "Ising": System(models.draw_square_ising, SQUARES, (2.1, 2.5), CONTINUOUS, (ISING_TC,), ISING),
    "Ising, Metropolis": System(
        partial(models.draw_ising, updates=(3, 0)), SQUARES, (2.1, 2.5), CONTINUOUS, (ISING_TC,), ISING),
    "Two Ising layers": System(
        models.draw_ising_layers, SQUARES, (2, 3.8), CONTINUOUS, (ISING_TC, 1.5 * ISING_TC), ISING,
        point_count=31),
    "Ising, triangular": System(
        partial(models.draw_ising, offsets=models.TRIANGULAR), SQUARES, (3.4, 4), CONTINUOUS,
        (TRIANGULAR_TC,), ISING),
    "Ising, anisotropic": System(
        partial(models.draw_ising, coupling=np.array([1, -0.5])), SQUARES, (1.5, 1.8), CONTINUOUS,
        (1.64102,), ISING),
    "Ising, in J": System(
        models.draw_ising_at_coupling, SQUARES, (-0.525, 0.525), CONTINUOUS, (-1 / ISING_TC, 1 / ISING_TC),
        ISING, point_count=50),
    "Ising, M = 0": System(
        models.draw_fixed_magnetisation, (12, 16, 32), (2, 2.5), CONTINUOUS, (ISING_TC,), ISING),
    "Ising, cubic": System(
        partial(models.draw_ising, dimension=3), (4, 8, 12), (4.2, 4.8), CONTINUOUS, (CUBIC_ISING_TC,),
        CUBIC_ISING),
    "Ising, four dimensions": System(
        partial(models.draw_ising, dimension=4), (3, 4, 6), (6.2, 7.2), CONTINUOUS, (6.6803,)),
    "Antiferromagnet, h = 3": System(
        models.draw_antiferromagnet_in_field, SMALL_SQUARES, (1.1, 1.5), CONTINUOUS, (1.29,), ISING,
        uncertainty=0.02),
    "J1-J2 stripes": System(
        models.draw_j1_j2, SMALL_SQUARES, (1.98, 2.23), CONTINUOUS, (2.082,), (0.85, 1 / 8),
        uncertainty=0.002),
    "Blume-Capel, D = 0": System(
        models.draw_blume_capel, SQUARES, (1.58, 1.83), CONTINUOUS, (1.69356,), ISING, "fields"),
    "Hard squares, in mu": System(
        models.draw_hard_particles, SMALL_SQUARES, (1, 1.7), CONTINUOUS, (1.33401,), ISING),
    "Hard hexagons, in mu": System(
        partial(models.draw_hard_particles, offsets=models.TRIANGULAR), (9, 15, 24), (2, 2.7), CONTINUOUS,
        (2.40606,), POTTS_3),
    "Percolation, signed clusters": System(
        models.draw_percolation, SQUARES, (0.4, 0.6), CONTINUOUS, (0.5,), (4 / 3, 5 / 48)),
    "Potts, q = 3": System(
        partial(models.draw_potts, q=3, interval=2), SQUARES, (0.95, 1.05), CONTINUOUS,
        (compute_potts_tc(3),), POTTS_3, "potts"),
    "Potts, q = 4": System(
        partial(models.draw_potts, q=4, interval=2), SQUARES, (0.88, 0.95), CONTINUOUS,
        (compute_potts_tc(4),), (2 / 3, 1 / 8), "potts"),
    "Clock, q = 4": System(
        partial(models.draw_clock, q=4), SQUARES, (1.05, 1.25), CONTINUOUS, (ISING_TC / 2,), ISING, "angles"),
    "XY, cubic": System(models.draw_cubic_xy, CUBES, (2, 2.4), CONTINUOUS, (XY_TC,), CUBIC_XY),
    "Heisenberg, cubic": System(
        partial(models.draw_vectors, component_count=3, dimension=3), CUBES, (1.3, 1.6), CONTINUOUS,
        (1.4430,), (0.7112, 0.5189)),
    "Potts, q = 7": System(
        partial(models.draw_potts, q=7, interval=5), SMALL_SQUARES, (0.755, 0.815), FIRST_ORDER,
        (compute_potts_tc(7),), kind="potts"),
    "Potts, q = 8": System(
        partial(models.draw_potts, q=8, interval=5), SQUARES, (0.73, 0.78), FIRST_ORDER,
        (compute_potts_tc(8),), kind="potts"),
    "Potts, q = 10": System(
        partial(models.draw_potts, q=10, interval=6), (8, 12, 16), (0.68, 0.74), FIRST_ORDER,
        (compute_potts_tc(10),), kind="potts"),
    "Ising, T = 2, in h": System(
        partial(models.draw_ising_at_field, temperature=2), SQUARES, (-0.03, 0.03), FIRST_ORDER, (0,)),
    "Blume-Capel, T = 0.55, in D": System(
        partial(models.draw_blume_capel_at_crystal_field, temperature=0.55), (6, 10, 16), (1.94, 2.02),
        FIRST_ORDER, (1.98,), kind="fields", uncertainty=0.002),
    "XY, square": System(
        partial(models.draw_vectors, component_count=2, dimension=2), SQUARES, (0.6, 1.2), BKT,
        (PLANAR_XY_TC,)),
    "Clock, q = 5": System(
        partial(models.draw_clock, q=5), SQUARES, (0.8, 1.1), BKT, (0.906, 0.952), kind="angles",
        point_count=16, uncertainty=0.002),
    "Clock, q = 6": System(
        partial(models.draw_clock, q=6), SQUARES, (0.5, 1.1), BKT, (0.70, 0.90), kind="angles",
        point_count=13, uncertainty=0.01),
    "Clock, q = 8": System(
        partial(models.draw_clock, q=8), SMALL_SQUARES, (0.3, 1.1), BKT, (0.417, 0.894), kind="angles",
        point_count=17, uncertainty=0.003),
    "Coins": System(models.draw_coins, SQUARES, (0.3, 0.9), point_count=13),
    "Ising, hot": System(models.draw_square_ising, SQUARES, (2.5, 4)),
    "Ising, cold": System(models.draw_square_ising, SQUARES, (1, 2.1)),
    "Ising, h = 0.01": System(partial(models.draw_ising, field=0.01), SQUARES, (2, 2.8)),
    "Ising, cubic, h = 0.05": System(
        partial(models.draw_ising, dimension=3, field=0.05, updates=(2, 0)), CUBES, (4, 5.5)),
    "Ising, T = 3, in h": System(partial(models.draw_ising_at_field, temperature=3), SQUARES, (-0.4, 0.6)),
    "Ising chain": System(partial(models.draw_ising, dimension=1), (32, 64, 128), (0.3, 2.3)),
    "Ising ladder": System(models.draw_ising_ladder, (16, 32, 64), (1, 3)),
    "Antiferromagnet, triangular": System(
        partial(models.draw_ising, coupling=-1, updates=(2, 0), offsets=models.TRIANGULAR), (6, 12, 24),
        (0.5, 3)),
    "Lattice gas, T = 3.5, in mu": System(models.draw_lattice_gas, SQUARES, (-9.5, -6.5)),
    "Potts, q = 3, h = 0.05": System(
        partial(models.draw_potts, q=3, interval=1, field=0.05), SQUARES, (0.9, 1.2), kind="potts"),
    "Potts chain, q = 3": System(
        partial(models.draw_potts, q=3, interval=1, dimension=1), (24, 48, 96), (0.2, 1.2), kind="potts"),
    "XY chain": System(partial(models.draw_vectors, component_count=2, dimension=1), (16, 32, 64), (0.05, 1)),
    "Heisenberg, square": System(
        partial(models.draw_vectors, component_count=3, dimension=2), SMALL_SQUARES, (0.3, 1.3)),
}

POOR_SCANS = {
    "Ising, heated": SingleChain(models.continue_ising, SQUARES, (1.5, 3), CONTINUOUS, (ISING_TC,), ISING),
    "Ising, heated, 13 points": SingleChain(
        models.continue_ising, SQUARES, (1.5, 3), CONTINUOUS, (ISING_TC,), ISING, point_count=13),
    "Ising, heated, close sizes": SingleChain(
        models.continue_ising, (10, 12), (1.5, 3), CONTINUOUS, (ISING_TC,), ISING),
    "Ising, cooled": SingleChain(
        partial(models.continue_ising, is_cooled=True), SQUARES, (3, 1.5), CONTINUOUS, (ISING_TC,), ISING),
    "Ising, 5 points of 100": System(
        models.draw_square_ising, SQUARES, (2.1, 2.5), CONTINUOUS, (ISING_TC,), ISING, **SPARSE),
    "Ising, close sizes, 100 samples": System(
        models.draw_square_ising, (16, 20), (2, 2.6), CONTINUOUS, (ISING_TC,), ISING, point_count=7,
        sample_count=100),
    "Ising, Tc near the end": System(
        models.draw_square_ising, (8, 16), (2.22, 3.2), CONTINUOUS, (ISING_TC,), ISING, **SPARSE),
    "XY, cubic, 5 points of 200": System(
        models.draw_cubic_xy, (4, 8), (2, 2.4), CONTINUOUS, (XY_TC,), CUBIC_XY, point_count=5,
        sample_count=200),
    "XY, square, 5 points of 100": System(
        partial(models.draw_vectors, component_count=2, dimension=2), SMALL_SQUARES, (0.6, 1.2), BKT,
        (PLANAR_XY_TC,), **SPARSE),
    "Potts, q = 3, heated": SingleChain(
        partial(models.continue_potts, q=3), SMALL_SQUARES, (0.8, 1.2), CONTINUOUS, (compute_potts_tc(3),),
        POTTS_3, "potts"),
    "Potts, q = 8, heated": SingleChain(
        partial(models.continue_potts, q=8), SMALL_SQUARES, (0.65, 0.85), FIRST_ORDER,
        (compute_potts_tc(8),), kind="potts"),
    "Potts, q = 8, cooled": SingleChain(
        partial(models.continue_potts, q=8, is_cooled=True), SMALL_SQUARES, (0.85, 0.65), FIRST_ORDER,
        (compute_potts_tc(8),), kind="potts"),
    "Clock, q = 6, cooled": SingleChain(
        partial(models.continue_clock, q=6, is_cooled=True), SMALL_SQUARES, (1.2, 0.5), BKT, (0.70, 0.90),
        kind="angles", uncertainty=0.01),
    "Ising, T = 2, swept in h": SingleChain(
        partial(models.continue_ising_at_field, temperature=2), SMALL_SQUARES, (0.25, -0.3), FIRST_ORDER,
        (0,)),
    "Ising, cold, heated": SingleChain(models.continue_ising, SQUARES, (1, 2)),
    "Ising, cold, quenched": SingleChain(partial(models.continue_ising, is_cooled=True), SQUARES, (0.6, 1.9)),
    "Ising, hot, 5 points of 100": System(models.draw_square_ising, (16, 20), (2.6, 4), **SPARSE),
    "Ising, h = 0.1, heated": SingleChain(partial(models.continue_ising, field=0.1), SQUARES, (1.5, 3.5)),
    "Ising chain, cooled": SingleChain(
        partial(models.continue_ising, dimension=1, is_cooled=True), (32, 64, 128), (2.3, 0.3)),
    "Heisenberg, square, 5 points of 100": System(
        partial(models.draw_vectors, component_count=3, dimension=2), (12, 16), (0.3, 1.3), **SPARSE),
    "Coins, 5 points of 100": System(models.draw_coins, (10, 12), (0.3, 0.9), **SPARSE),
}

UNUSUAL = {
    "Blume-Capel, tricritical, in D": System(
        partial(models.draw_blume_capel_at_crystal_field, temperature=0.6086), (6, 10, 16), (1.93, 2.01),
        CONTINUOUS, (1.9658,), (5 / 9, 3 / 40), "fields"),
    "Blume-Capel, D = 1.75": System(
        partial(models.draw_blume_capel, crystal_field=1.75, updates=(3, 1)), SMALL_SQUARES, (0.88, 1.04),
        CONTINUOUS, (0.955,), ISING, "fields", uncertainty=0.003),
    "Transverse-field chain": System(
        models.draw_transverse_field_chain, (6, 10, 14), (0.6, 1.4), CONTINUOUS, (1,), ISING),
    "Mean-field XY": System(
        models.draw_mean_field_xy, (64, 256, 1024), (0.4, 0.6), CONTINUOUS, (0.5,), kind="angles",
        sample_count=500),
    "Contact process": System(
        models.draw_contact_process, SQUARES, (1.3, 2), CONTINUOUS, (1.649,), point_count=8,
        sample_count=300),
    "Lebwohl-Lasher, as tensors": System(
        models.draw_nematic_tensors, (4, 6, 10), (1.04, 1.2), FIRST_ORDER, (1.1232,), kind="fields",
        point_count=9, sample_count=1000),
}

NONLINEAR = {
    "Ashkin-Teller, four-spin term": System(
        models.draw_ashkin_teller, SQUARES, (2.1, 2.5), CONTINUOUS, (ISING_TC,), ISING),
    "Lebwohl-Lasher": System(
        models.draw_lebwohl_lasher, (6, 8, 12), (1.07, 1.19), FIRST_ORDER, (1.1232,), point_count=9,
        sample_count=1500),
    "Mattis": Disordered(
        models.draw_mattis_realisation, SQUARES, (2.1, 2.5), CONTINUOUS, (ISING_TC,), (1, 1 / 4),
        sample_count=60, realisation_count=40),
    "Spin glass, cubic": Disordered(
        partial(models.draw_spin_glass_realisation, dimension=3), (4, 6, 8), (0.9, 1.7), CONTINUOUS, (1.10,),
        point_count=9, realisation_count=40, uncertainty=0.01),
    "Z2 gauge theory, cubic": System(
        models.draw_gauge_links, CUBES, (0.6, 0.9), CONTINUOUS, (0.7614,), sample_count=3000),
    "Ashkin-Teller, hot": System(models.draw_ashkin_teller, SMALL_SQUARES, (2.6, 4), sample_count=1000),
    "Lebwohl-Lasher, hot": System(
        models.draw_lebwohl_lasher, (4, 6, 8), (1.4, 2.2), point_count=7, sample_count=1000),
    "Mattis, hot": Disordered(
        partial(models.draw_mattis_realisation, updates=(0, 1)), SMALL_SQUARES, (2.6, 4), point_count=7,
        sample_count=40, realisation_count=40),
    "Spin glass, square": Disordered(
        partial(models.draw_spin_glass_realisation, dimension=2), (6, 10, 16), (1, 2.2), point_count=7,
        realisation_count=50),
    "Z2 gauge theory, square": System(
        partial(models.draw_gauge_links, dimension=2), SMALL_SQUARES, (0.3, 1.3)),
}

# The decision thresholds were fixed before these were first analysed.
HELD_OUT = {
    "Ising, cubic, heated": SingleChain(
        partial(models.continue_ising, dimension=3), CUBES, (3.5, 5.5), CONTINUOUS, (CUBIC_ISING_TC,),
        CUBIC_ISING, point_count=6),
    "Ising, triangular, cooled, close sizes": SingleChain(
        partial(models.continue_ising, is_cooled=True, offsets=models.TRIANGULAR), (15, 18), (4.6, 2.8),
        CONTINUOUS, (TRIANGULAR_TC,), ISING),
    "Blume-Capel, heated, 5 points of 100": SingleChain(
        models.continue_blume_capel, SMALL_SQUARES, (1.2, 2.2), CONTINUOUS, (1.69356,), ISING, "fields",
        **SPARSE),
    "Potts, q = 4, cooled": SingleChain(
        partial(models.continue_potts, q=4, is_cooled=True), SMALL_SQUARES, (1.05, 0.8), CONTINUOUS,
        (compute_potts_tc(4),), (2 / 3, 1 / 8), "potts"),
    "Potts, q = 4, cubic, heated": SingleChain(
        partial(models.continue_potts, q=4, dimension=3), (4, 6, 8), (1.4, 1.8), FIRST_ORDER, (1.5908,),
        kind="potts"),
    "Clock, q = 12, heated": SingleChain(
        partial(models.continue_clock, q=12), SMALL_SQUARES, (0.5, 1.3), BKT, (PLANAR_XY_TC,), kind="angles"),
    "Heisenberg, cubic, close sizes, 100 samples": System(
        partial(models.draw_vectors, component_count=3, dimension=3), (6, 8), (1.2, 1.7), CONTINUOUS,
        (1.4430,), (0.7112, 0.5189), point_count=6, sample_count=100),
    "Hard squares, 5 points of 100": System(
        models.draw_hard_particles, (12, 16), (0.8, 2), CONTINUOUS, (1.33401,), ISING, **SPARSE),
    "Baxter-Wu": System(
        partial(models.draw_multispin_model, clusters=BAXTER_WU), (6, 12, 18), (2.15, 2.45), CONTINUOUS,
        (ISING_TC,), (2 / 3, 1 / 8), point_count=9, sample_count=1500),
    "Planar nematic, cubic": System(
        partial(models.draw_planar_nematic, dimension=3), (4, 6, 8), (1.95, 2.45), CONTINUOUS, (XY_TC,),
        CUBIC_XY, "angles", point_count=9, sample_count=1500),
    "Planar nematic, square": System(
        partial(models.draw_planar_nematic, dimension=2), SMALL_SQUARES, (0.6, 1.2), BKT, (PLANAR_XY_TC,),
        kind="angles", point_count=9, sample_count=1000),
    "Ashkin-Teller, cubic, layers first": System(
        partial(models.draw_ashkin_teller, draw_product=partial(models.draw_ising, dimension=3), axis=1),
        CUBES, (4.1, 4.9), CONTINUOUS, (CUBIC_ISING_TC,), CUBIC_ISING, point_count=9, sample_count=1500),
    "Mattis, cubic": Disordered(
        partial(models.draw_mattis_realisation, dimension=3), (4, 6, 8), (4, 5), CONTINUOUS,
        (CUBIC_ISING_TC,), (0.62997, 1.0363), point_count=9, sample_count=50, realisation_count=30),
    "Z2 gauge theory, four dimensions": System(
        partial(models.draw_gauge_links, dimension=4), (3, 4, 5), (0.36, 0.5), FIRST_ORDER, (0.4407,),
        point_count=8, sample_count=600),
    "Ising, cubic, hot, cooled": SingleChain(
        partial(models.continue_ising, dimension=3, is_cooled=True), CUBES, (8, 5.2)),
    "Ising, T = 3, swept in h": SingleChain(
        partial(models.continue_ising_at_field, temperature=3), SMALL_SQUARES, (0.5, -0.6)),
    "Potts, q = 3, cold, heated": SingleChain(
        partial(models.continue_potts, q=3), SMALL_SQUARES, (0.5, 0.9), kind="potts"),
    "XY chain, close sizes, 100 samples": System(
        partial(models.draw_vectors, component_count=2, dimension=1), (50, 70), (0.05, 1), **SPARSE),
    "Plaquette model": System(
        partial(models.draw_multispin_model, clusters=PLAQUETTE), SMALL_SQUARES, (1.2, 3), point_count=7,
        sample_count=1500),
    "Planar nematic chain": System(
        partial(models.draw_planar_nematic, dimension=1), (24, 48, 96), (0.1, 1), kind="angles",
        point_count=9),
    "Free spins in random fields": Disordered(
        models.draw_random_field_realisation, SMALL_SQUARES, (0.3, 3), point_count=7, realisation_count=50),
    "Mattis chain": Disordered(
        partial(models.draw_mattis_realisation, dimension=1), (32, 64, 128), (0.5, 2.3), point_count=7,
        sample_count=50, realisation_count=40),
}
# fmt: on

GROUPS = {
    "well-made": WELL_MADE,
    "poor": POOR_SCANS,
    "unusual": UNUSUAL,
    "nonlinear": NONLINEAR,
    "held-out": HELD_OUT,
}
ZOO = {name: system for group in GROUPS.values() for name, system in group.items()}
