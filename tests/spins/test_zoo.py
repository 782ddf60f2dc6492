"""Each kind of transition and of order, and data without either, against known answers."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from latentphys import spins
from spin_zoo import models, scoring
from spin_zoo.systems import GROUPS, SQUARES, ZOO, Disordered, System


def analyse_system(name, seed=0, **changes):
    return spins.find_transitions(replace(ZOO[name], **changes).sample(seed))


@pytest.mark.parametrize(
    "name",
    [
        "Two Ising layers",
        "Antiferromagnet, h = 3",
        "Potts, q = 10",
        "Ising, T = 2, in h",
        "Clock, q = 6",
        "Coins",
        "Ising, h = 0.01",
        "Lattice gas, T = 3.5, in mu",
    ],
)
def test_well_made_scan(name):
    results = analyse_system(name, seed=1, sample_count=1000)
    assert scoring.classify_run(ZOO[name], results) == scoring.RIGHT
    pulls = pd.DataFrame(scoring.compare_estimates(ZOO[name], results)).filter(like="pull")
    assert (abs(pulls) < 3).all(axis=None)


@pytest.mark.parametrize(
    "name",
    ["Ising, heated", "Ising, heated, close sizes", "XY, cubic, 5 points of 200", "Ising, cold, quenched"],
)
def test_poor_scan_gives_no_wrong_verdict(name):
    for seed in range(3):
        assert scoring.classify_run(ZOO[name], analyse_system(name, seed)) not in scoring.ERRORS


def test_scoring_detects_each_error():
    continuous = analyse_system("Ising, heated, 13 points")
    assert scoring.classify_run(ZOO["Ising"], continuous) == scoring.RIGHT
    assert scoring.classify_run(ZOO["Ising"], []) == "false none"
    assert scoring.classify_run(ZOO["Coins"], continuous) == "false transition"
    assert scoring.classify_run(ZOO["Potts, q = 8"], continuous) == "wrong nature"


@pytest.mark.parametrize("axis", [1, -1])
def test_ashkin_teller_order_is_found_in_products(axis):
    draw = partial(models.draw_ashkin_teller, axis=axis)
    (result,) = analyse_system("Ashkin-Teller, four-spin term", draw=draw, sizes=(8, 16), sample_count=1000)
    assert (result.nature, result.order, result.pattern.shape) == ("continuous", "products", (1, 16, 16))
    assert result.temperature == pytest.approx(spins.ISING_TC, rel=0.01)


def test_product_order_is_found_beside_linear_order():
    def draw(size, temperature, count, rng):
        first, product = (models.draw_square_ising(size, temperature, count, rng, J) for J in (1, 1.3))
        return np.stack([first, first * product], axis=-1)

    results = spins.find_transitions(
        System(draw, (8, 16), (2, 3.3), point_count=21, sample_count=900).sample(0)
    )
    assert [result.order for result in results] == ["linear", "products"]
    assert [result.temperature for result in results] == pytest.approx(
        np.array([1, 1.3]) * spins.ISING_TC, rel=0.015
    )


def test_weakly_first_order_nematic_is_not_called_continuous():
    (result,) = analyse_system(
        "Lebwohl-Lasher", sizes=(4, 8), span=(1, 1.24), point_count=7, sample_count=900
    )
    assert (result.nature, result.order, result.dimensions) == ("inconclusive", "products", 5)
    assert "cubic invariant" in result.advice
    assert result.temperature == pytest.approx(1.1232, rel=0.025)


def test_mattis_order_is_found_in_overlaps():
    def draw(size, temperatures, count, rng):
        configurations = spins.sample_ising(
            size, temperatures, count, seed=rng.integers(2**31)
        ).configurations
        return configurations.reshape(-1, count, size, size) * models.draw_signs((size, size), rng)

    scan = Disordered(draw, (8, 16), (2.1, 2.5), sample_count=640, realisation_count=6).sample(0)
    (result,) = spins.find_transitions(scan)
    assert (result.nature, result.order) == ("continuous", "overlap")
    assert result.temperature == pytest.approx(spins.ISING_TC, rel=0.01)
    assert result.exponents.value["beta/nu"] == pytest.approx(1 / 4, abs=0.07)
    with pytest.raises(ValueError, match="no pattern"):
        spins.plots.plot_pattern(result)
    with pytest.raises(ValueError, match="realisations give 0 pairs"):
        spins.find_transitions([replace(samples, realisations=np.arange(len(samples))) for samples in scan])


def test_realisations_do_not_hide_linear_order():
    scan = replace(ZOO["Ising"], sizes=(8, 16), sample_count=1000).sample(0)
    (result,) = spins.find_transitions(
        [replace(each, realisations=np.arange(len(each)) % 10) for each in scan]
    )
    assert (result.nature, result.order) == ("continuous", "linear")


def test_gauge_transition_is_located_by_the_learned_energy():
    (result,) = analyse_system(
        "Z2 gauge theory, cubic", sizes=(4, 8), span=(0.6, 0.84), point_count=9, sample_count=1000
    )
    assert (result.nature, result.order) == ("inconclusive", "energy")
    assert result.temperature == pytest.approx(0.7614, rel=0.04)
    assert len(spins.plots.plot_transition(result).axes) == 2


@pytest.mark.parametrize("name", ["Ashkin-Teller, hot", "Z2 gauge theory, square", "Mattis, hot"])
def test_nonlinear_control_has_no_transition(name):
    system = replace(ZOO[name], sizes=(8, 16), point_count=6, sample_count=min(600, ZOO[name].sample_count))
    result = spins.find_transition(system.sample(0))
    assert result.nature == "none"
    assert result.tested == ("linear", "overlap" if "Mattis" in name else "products", "energy")


@pytest.mark.parametrize(("sizes", "span"), [((3, 4), (0.6, 0.84)), ((4, 6), (0.2, 1.2))])
def test_poor_gauge_scan_is_not_called_none(sizes, span):
    (result, *_) = analyse_system(
        "Z2 gauge theory, cubic", sizes=sizes, span=span, point_count=6, sample_count=300
    )
    assert result.nature == "inconclusive"


def test_flat_rows_do_not_hide_product_order():
    def draw(size, temperature, count, rng):
        return models.draw_ashkin_teller(size, temperature, count, rng).reshape(count, -1)

    (result,) = spins.find_transitions(
        System(draw, (8, 16), (1.8, 2.8), point_count=7, sample_count=600).sample(0)
    )
    assert "(L, L, 2)" in result.advice


def test_tricritical_point_is_not_called_first_order():
    (result,) = analyse_system("Blume-Capel, tricritical, in D", sample_count=1000)
    assert result.nature == "inconclusive"


def test_mean_field_rows_are_not_taken_for_a_plane():
    (result,) = analyse_system("Mean-field XY", sizes=(64, 256))
    assert result.nature == "continuous"
    assert abs(result.temperature - 0.5) < 3 * result.error
    assert result.exponents.isna().all(axis=None)


def test_constant_samples_are_no_jump():
    assert analyse_system("Coins", span=(0, 1), point_count=11, sample_count=300) == []


def test_bkt_needs_three_sizes_and_a_known_dimension():
    scan = replace(ZOO["Clock, q = 6"], sizes=(8, 12, 16), sample_count=500).sample(0)
    flat = [
        replace(samples, configurations=samples.configurations.reshape(len(samples), -1)) for samples in scan
    ]
    for variant, advice in ((scan[::2], "three sizes"), (flat, "lattice_dimension")):
        results = spins.find_transitions(variant)
        assert [result.nature for result in results] == ["inconclusive"] * 2
        assert all(advice in result.advice for result in results)


def test_clock_chains_that_keep_their_direction():
    draw = partial(models.draw_clock, q=6, updates=(6, 0))
    results = analyse_system("Clock, q = 6", draw=draw, sizes=(8, 12, 20), sample_count=1000)
    assert [result.nature for result in results] == ["BKT", "BKT"]
    assert [result.temperature for result in results] == pytest.approx([0.7, 0.9], rel=0.06)


def test_two_layers_jump_at_their_own_fields():
    def draw(size, field, count, rng):
        layers = [models.draw_ising_at_field(size, field - offset, count, rng, 2) for offset in (0, 0.06)]
        return np.stack(layers, axis=1)

    system = System(draw, (8, 16, 24), (-0.03, 0.09), point_count=21, sample_count=600)
    results = spins.find_transitions(system.sample(0))
    assert [result.nature for result in results] == ["first order"] * 2
    assert [result.temperature for result in results] == pytest.approx([0, 0.06], abs=0.003)


def test_four_dimensions_give_no_exponents():
    (result,) = analyse_system("Ising, four dimensions")
    assert abs(result.temperature - 6.6803) < 3 * result.error
    assert result.exponents.isna().all(axis=None)


def test_hysteresis_is_not_taken_for_the_transition():
    draw = partial(models.draw_ising_at_field, temperature=1.8, updates=(1, 0))
    scan = System(draw, SQUARES, (-0.2, 0.1), sample_count=500).sample(0)
    assert spins.find_transition(scan).nature == "inconclusive"


@pytest.mark.slow
def test_zoo_with_a_seed_outside_the_record():
    """Every second well-made system and every poor scan; `python -m spin_zoo` runs them all."""
    names = list(GROUPS["well-made"])[::2]
    results = {name: analyse_system(name, seed=10) for name in [*names, *GROUPS["poor"]]}
    outcomes = pd.Series({name: scoring.classify_run(ZOO[name], found) for name, found in results.items()})
    assert not outcomes.isin(scoring.ERRORS).any(), outcomes
    assert (outcomes[names] == scoring.INCONCLUSIVE).mean() < 0.2
    estimates = [row for name in names for row in scoring.compare_estimates(ZOO[name], results[name])]
    assert (abs(pd.DataFrame(estimates).filter(like="pull").stack().dropna()) < 2).mean() >= 0.9
