"""Run groups of the zoo over several seeds, and print a Markdown table for each group."""

import argparse
import re
from pathlib import Path

import pandas as pd

from latentphys import spins
from spin_zoo import scoring
from spin_zoo.systems import GROUPS, ZOO


def load_or_sample(name, seed, directory):
    """Return the samples of a system. With a `directory`, they are stored there and reused."""
    system = ZOO[name]
    if directory is None:
        return system.sample(seed)
    paths = [directory / f"{re.sub(r'[^\w.=]+', '_', name)}-{seed}-L{size}.npz" for size in system.sizes]
    if not all(path.exists() for path in paths):
        for path, samples in zip(paths, system.sample(seed), strict=True):
            samples.save(path)
    return [spins.load_samples(path, kind=system.kind) for path in paths]


def run_system(name, seeds, directory=None):
    """Return the outcome of each seed, and a table of the deviations of all estimates."""
    outcomes = []
    estimates = []
    for seed in seeds:
        results = spins.find_transitions(load_or_sample(name, seed, directory))
        outcomes.append(scoring.classify_run(ZOO[name], results))
        estimates += scoring.compare_estimates(ZOO[name], results)
    return outcomes, pd.DataFrame(estimates)


def format_row(name, outcomes, estimates):
    system = ZOO[name]
    truth = system.nature + " twice" * (len(system.locations) == 2)
    counts = [outcomes.count(outcome) or "" for outcome in (scoring.RIGHT, scoring.INCONCLUSIVE)]
    errors = ", ".join(f"{outcomes.count(error)} {error}" for error in scoring.ERRORS if error in outcomes)
    deviations = 100 * (estimates.reindex(columns=["Tc", "nu", "beta/nu"]) ** 2).mean() ** 0.5
    percentages = [
        f"{deviation:.{digits}f}".replace("nan", "")
        for deviation, digits in zip(deviations, (2, 0, 0), strict=True)
    ]
    pulls = estimates.filter(like="pull").stack().dropna()
    covered = f"{(abs(pulls) < 2).sum()}/{len(pulls)}" if len(pulls) else ""
    cells = [name, ", ".join(map(str, system.sizes)), truth, *counts, errors, *percentages, covered]
    return f"| {' | '.join(map(str, cells))} |"


def main():
    parser = argparse.ArgumentParser("python -m spin_zoo", description=__doc__)
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="default: all")
    parser.add_argument("--seeds", type=int, default=10, help="number of seeds")
    parser.add_argument("--directory", type=Path, help="stores the samples for later runs, about 4 GB a seed")
    arguments = parser.parse_args()
    for group in arguments.groups or GROUPS:
        print(f"\n{group}\n")
        print("| System | Sizes | Truth | Right | Inconclusive | Wrong | Tc, % | ν, % | β/ν, % | Covered |")
        print("|---" * 10 + "|")
        group_outcomes = []
        for name in GROUPS[group]:
            outcomes, estimates = run_system(name, range(arguments.seeds), arguments.directory)
            group_outcomes += outcomes
            print(format_row(name, outcomes, estimates), flush=True)
        print("\nTotal:", pd.Series(group_outcomes).value_counts().to_dict())


if __name__ == "__main__":
    main()
