"""Training and use of the orbiencoder. The authors' notebooks are not on PyPI, so the baselines are ours."""

import itertools

import numpy as np
import pandas as pd

from harness import Case
from latentphys import orbifolds

TABLE_1_OPTIONS = {"dimensions": orbifolds.TABLE_1, "activation": "SELU", "criterion": "MSE"}
PER_ROW = {"unit": "rows", "work": lambda row_count: row_count, "work_unit": "rows"}


def draw_table(training_row_count):
    """Return a table of both geometries, with half as many rows again for validation."""
    model_count = training_row_count * 3 // 4
    tables = [
        orbifolds.features(orbifolds.draw_models(geometry, model_count), geometry, sectors)
        for geometry, sectors in orbifolds.choose()
    ]
    return orbifolds.join_features(tables)


def create_epoch_benchmark(use_autograd=False, **options):
    """Return the preparation of one epoch of `train`, with or without its compiled step."""

    def prepare_epoch(row_count):
        if use_autograd:
            from latentphys._training.steps import create_autograd_step
            from latentphys.orbifolds._autoencoder import jobs

            jobs.create_step = create_autograd_step
        table = draw_table(row_count)
        return lambda: orbifolds.train(table, epochs=1, **options)

    return prepare_epoch


def prepare_plain_epoch(row_count):
    """Prepare Table 2 in plain PyTorch: dense one-hot rows, a DataLoader and a loop over the features."""
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, random_split

    table = draw_table(row_count)
    category_counts = table.nunique().tolist()
    one_hot_rows = torch.tensor(pd.get_dummies(table.astype("category")).to_numpy(np.float32))
    width = one_hot_rows.shape[1]
    layer_sizes = [width, 2 * width, 200, 26, 13, 3, 13, 26, 200, 2 * width, width]

    def compute_loss_and_correct_count(network, batch):
        loss = 0
        correct_count = 0
        output_chunks = network(batch).split(category_counts, dim=1)
        for outputs, targets in zip(output_chunks, batch.split(category_counts, dim=1), strict=True):
            loss = loss + nn.functional.cross_entropy(outputs, targets.argmax(1))
            correct_count += (outputs.argmax(1) == targets.argmax(1)).sum().item()
        return loss, correct_count

    def run_epoch():
        network = nn.Sequential()
        for input_count, output_count in itertools.pairwise(layer_sizes):
            network.extend([nn.Linear(input_count, output_count), nn.LeakyReLU()])
        optimiser = torch.optim.Adam(network.parameters(), lr=1e-4)
        training_rows, validation_rows = random_split(one_hot_rows, [2 / 3, 1 / 3])
        for batch in DataLoader(training_rows, batch_size=32, shuffle=True):
            loss, _ = compute_loss_and_correct_count(network, batch)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        with torch.no_grad():
            for batch in DataLoader(validation_rows, batch_size=32, shuffle=True):
                compute_loss_and_correct_count(network, batch)

    return run_epoch


def prepare_round_trip(row_count):
    encoder = orbifolds.load_encoder("paper")
    table = draw_table(row_count)[:row_count]
    return lambda: encoder.decode(encoder.encode(table, warn=False))


CASES = [
    Case(
        "One epoch of Table 2",
        (2000, 20_000, 200_000),
        create_epoch_benchmark(),
        prepare_plain_epoch,
        "plain PyTorch",
        peer_limit=20_000,
        **PER_ROW,
    ),
    Case(
        "Compiled step, Table 2",
        (20_000,),
        create_epoch_benchmark(),
        create_epoch_benchmark(use_autograd=True),
        "autograd",
        **PER_ROW,
    ),
    Case(
        "Compiled step, Table 1",
        (20_000,),
        create_epoch_benchmark(**TABLE_1_OPTIONS),
        create_epoch_benchmark(use_autograd=True, **TABLE_1_OPTIONS),
        "autograd",
        **PER_ROW,
    ),
    Case("One epoch of digits", (2000, 20_000, 200_000), create_epoch_benchmark(recipe="digits"), **PER_ROW),
    Case("Encode and decode", (100, 20_000, 200_000), prepare_round_trip, **PER_ROW),
]
