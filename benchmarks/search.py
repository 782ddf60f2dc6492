"""The time that the searches need for a given number of inequivalent MSSM-like models."""

import itertools
from functools import partial

from harness import Case
from latentphys import orbifolds

GEOMETRY = "Z2xZ4_1_1"


def has_five_hidden_su2(table):
    """Select about one in a hundred of the models of a search without a condition."""
    return table.hidden_group == " x ".join(["SU(2)"] * 5)


def count_models(candidate_count, seed, where=None):
    return len(orbifolds.search_models(GEOMETRY, candidate_count, seed, where=where)["mssm"])


def count_filtered_models(candidate_count, seed):
    models = orbifolds.search_models(GEOMETRY, candidate_count, seed)["mssm"]
    return has_five_hidden_su2(orbifolds.classify(models)).sum()


def prepare_guided_search(count, model_count):
    """Extend a search by a quarter until `count(candidates, seed)` reaches `model_count`."""
    seeds = itertools.count()  # a new seed for each call, since finished searches are cached

    def run():
        seed = next(seeds)
        candidate_count = 4096
        while count(candidate_count, seed) < model_count:
            candidate_count += candidate_count // 4

    return run


def prepare_random_search(model_count):
    seeds = itertools.count()

    def run():
        identifiers = set()
        while len(identifiers) < model_count:
            models = orbifolds.search_models(GEOMETRY, {"sparse": 20_000}, next(seeds))["mssm"]
            identifiers.update(orbifolds.classify(models).mssm_id)

    return run


UNITS = {"unit": "MSSM-like models", "work": lambda size: size, "work_unit": "models"}
CASES = [
    # Extrapolating the peer's time favours it, since random draws repeat more often as they continue.
    Case(
        f"Guided search, {GEOMETRY}",
        (60, 1000, 10_000),
        partial(prepare_guided_search, count_models),
        prepare_random_search,
        "sparse draws",
        peer_limit=60,
        **UNITS,
    ),
    Case(
        f"Search for a hidden group, {GEOMETRY}",
        (100,),
        partial(prepare_guided_search, partial(count_models, where=has_five_hidden_su2)),
        partial(prepare_guided_search, count_filtered_models),
        "search, then filter",
        **UNITS,
    ),
]
