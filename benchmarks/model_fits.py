"""Compare `fit_model` with FlavorPy in reliability and CPU time: python benchmarks/model_fits.py [MODEL ...].

Our fit runs with default settings for several seeds. FlavorPy runs single starts; its time is that of as
many starts as reach the lowest χ² in 99 fits of 100.
"""

import argparse
import functools
import time
from unittest import mock

import flavorpy.modelfitting as flavorpy
import numpy as np

import flavour_models
import neutrino_peer
from latentphys import neutrinos

# For each model, the number of our fits and of FlavorPy's starts.
TRIAL_COUNTS = {
    "Littlest Seesaw": (100, 100),
    "Fritzsch": (100, 50),
    "Modular A4 seesaw": (100, 300),
    "Modular S4": (100, 2000),
}
SAME_CHI2 = 0.02
HEADER = [
    "Model",
    "Parameters",
    "χ²",
    "Our fits that reach it",
    "Ours, s",
    "FlavorPy's starts that reach it",
    "FlavorPy, s",
    "Speed-up",
]


def convert_model(model):
    """Return a model for FlavorPy, with unbounded phases and logarithms of hierarchical couplings."""
    rng = np.random.default_rng(0)
    space = flavorpy.ParameterSpace()
    logarithmic_names = {name for name, (lower, upper) in model.bounds.items() if 0 < 100 * lower <= upper}
    for name, bounds in model.bounds.items():
        lower, upper = np.log(bounds) if name in logarithmic_names else bounds
        limits = {} if bounds == flavour_models.PHASE else {"min": lower, "max": upper}
        space.add_dim(name, functools.partial(rng.uniform, lower, upper), **limits)

    @functools.lru_cache(1)  # FlavorPy asks for the two matrices separately
    def build_matrices(*values):
        pairs = zip(model.bounds, values, strict=True)
        result = model.function(
            *(np.exp(value) if name in logarithmic_names else value for name, value in pairs)
        )
        return result if isinstance(result, tuple) else (result, neutrino_peer.DIAGONAL_CHARGED_LEPTONS)

    def get_matrix(index, parameters):
        return build_matrices(*(float(parameters[name]) for name in model.bounds))[index].T

    mass_ratios = model.options.get("mass_ratios", {})
    return neutrino_peer.build_flavorpy_model(
        functools.partial(get_matrix, 0), functools.partial(get_matrix, 1), space, mass_ratios
    )


def measure_our_fits(model, count):
    """Return χ² for each of `count` seeds, and the mean CPU time of a fit."""
    neutrinos.load_data()
    start = time.process_time()
    chi2 = [
        neutrinos.fit_model(model.function, model.bounds, seed=seed, **model.options).chi2
        for seed in range(count)
    ]
    return np.array(chi2), (time.process_time() - start) / count


def measure_peer_starts(model, count):
    """Return the end points of `count` starts of FlavorPy, and the mean CPU time of a start."""
    with mock.patch.object(flavour_models, "stack_entries", np.array):  # faster for one matrix
        peer = convert_model(model)
        start = time.process_time()
        results = peer.make_fit(count, **neutrino_peer.SETTINGS)
    return results, (time.process_time() - start) / count


def compare_model(name, fraction):
    """Return the cells of one row, from this fraction of the model's TRIAL_COUNTS."""
    model = flavour_models.MODELS[name]
    fit_count, start_count = (max(1, round(fraction * count)) for count in TRIAL_COUNTS[name])
    chi2, our_seconds = measure_our_fits(model, fit_count)
    results, start_seconds = measure_peer_starts(model, start_count)
    # FlavorPy minimises a slightly different χ², so its own lowest value counts if that is within 5% of ours.
    peer_chi2 = results["chisq_dimless"]
    peer_lowest = peer_chi2.min() if abs(peer_chi2.min() / chi2.min() - 1) < 0.05 else chi2.min()
    success_count = int((peer_chi2 < peer_lowest + neutrino_peer.CHI2_TOLERANCE).sum())
    peer_seconds = start_seconds * neutrino_peer.count_required_starts(max(success_count, 1) / start_count)
    bound = "" if success_count else "> "
    return [
        name,
        str(len(model.bounds)),
        f"{chi2.min():.2f}",
        f"{(chi2 < chi2.min() + SAME_CHI2).sum()} of {fit_count}",
        f"{our_seconds:.3g}",
        f"{success_count} of {start_count}, lowest χ² {results['chisq'].min():.2f}",
        f"{bound}{peer_seconds:.3g}",
        f"{bound}{peer_seconds / our_seconds:.1f}×",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(TRIAL_COUNTS), help=", ".join(TRIAL_COUNTS))
    parser.add_argument("--fraction", type=float, default=1, help="of the default numbers of fits and starts")
    arguments = parser.parse_args()
    print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
    for model_name in arguments.models:
        print(f"| {' | '.join(compare_model(model_name, arguments.fraction))} |", flush=True)
