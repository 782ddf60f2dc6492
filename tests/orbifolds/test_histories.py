import pandas as pd

from latentphys.orbifolds import histories


def create_run(accuracies_by_name, rows=100, seeds=(0,)):
    records = [
        {
            "configuration": name,
            "seed": seed,
            "epoch": epoch,
            "rows": rows,
            "validation_accuracy": value + seed,
        }
        for name, accuracies in accuracies_by_name.items()
        for seed in seeds
        for epoch, value in enumerate(accuracies, start=1)
    ]
    return pd.DataFrame(records)


def test_final_values_average_last_tenth_of_each_training():
    run = create_run({"long": range(1, 21), "short": [5, 7]}, seeds=(0, 1))
    assert histories.compute_final_values(run).to_dict("list") == {"long": [19.5, 20.5], "short": [7, 8]}


def test_lead_compares_worst_of_one_group_with_best_of_other():
    accuracies = pd.DataFrame({"a": [1, 1], "b": [0.75, 0.25], "c": [0.5, 0.5], "d": [0, 0]})
    assert histories.compute_lead(accuracies, ["a", "b"], ["c", "d"]).tolist() == [25, -25]


def test_longest_run_with_required_configurations_is_selected():
    current = create_run({"a": [1, 2], "b": [1, 2]})
    bundled = create_run({"a": [1]}, rows=1000)
    run, title = histories.select_longest_run(current, [bundled])
    assert run is bundled
    assert title == "bundled run: 1,000 rows, 1 epoch, 1 seed"
    assert histories.select_longest_run(current, [bundled], ["b"])[0] is current
    assert histories.select_longest_run(pd.DataFrame(), [bundled], ["b"])[0].empty
