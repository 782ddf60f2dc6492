"""The energy and the magnetisation of hand-made states."""

import tracemalloc

import numpy as np
import pytest

from latentphys import spins


def test_ising_states():
    stripes = np.int8([[[1, 1, 1, 1], [-1, -1, -1, -1]] * 2])
    states = np.concatenate([np.ones_like(stripes), spins.checkerboard(4)[None], stripes])
    assert spins.energy(states).tolist() == [-2, 2, 0]
    assert spins.energy(states, coupling=-0.5).tolist() == [1, -1, 0]
    assert spins.magnetisation(states).tolist() == [1, 0, 0]
    assert spins.magnetisation(states, staggered=True).tolist() == [0, 1, 0]


@pytest.mark.parametrize("lattice", [(5,), (4, 4), (4, 8), (3, 3, 3), (4, 4, 2)])
def test_ordered_states_have_one_bond_per_site_and_direction(lattice):
    assert spins.energy(np.ones((2, *lattice), np.int8)).tolist() == [-len(lattice)] * 2
    vectors = np.broadcast_to([0.6, 0.8], (1, *lattice, 2))
    assert spins.energy(vectors) == pytest.approx([-len(lattice)])
    assert spins.magnetisation(vectors)[0] == pytest.approx([0.6, 0.8])


def test_vacancies_count_as_sites():
    state = [[[1, 0], [-1, -1]]]
    assert (spins.magnetisation(state)[0], spins.energy(state)[0]) == (-0.25, 0)


@pytest.mark.parametrize("function", [spins.energy, spins.magnetisation])
def test_other_codings_are_refused(function):
    states = spins.sample_ising(6, [2.5], 10).configurations
    for values in (states > 0, (states + 1) // 2, states / 2, np.full((2, 6, 6), np.nan), states.ravel()):
        with pytest.raises(ValueError, match="configurations must"):
            function(values)


@pytest.mark.parametrize("function", [spins.energy, spins.magnetisation])
def test_memory_stays_below_the_size_of_the_input(function):
    states = np.ones((20_000, 32, 32), np.int8)
    tracemalloc.start()
    function(states)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < states.nbytes / 2
