"""Training an encoder on a table of categorical columns, by the paper's recipe or in digits."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from latentphys import parallel
from latentphys._utils.validation import check_instance, check_integer, check_path
from latentphys.orbifolds._autoencoder.architectures import Activation, Criterion, Initialisation
from latentphys.orbifolds._autoencoder.encoder import Encoder
from latentphys.orbifolds._autoencoder.jobs import Job, compute_history, train_encoder
from latentphys.orbifolds._autoencoder.settings import Optimiser, Precision, Recipe, build_settings
from latentphys.orbifolds._autoencoder.splits import Split
from latentphys.orbifolds._features.columns import normalise_column_names


def train(
    table: pd.DataFrame,
    recipe: Recipe = "paper",
    epochs: int = 10,
    seed: int = 0,
    folder: str | Path | None = None,
    label: str = "",
    save_each_epoch: int = 0,
    *,
    latent: int = 3,
    train_set: float = 2 / 3,
    split: Split = "content",
    dimensions: str | None = None,
    activation: Activation | None = None,
    criterion: Criterion | None = None,
    dropout: float | None = None,
    initialisation: Initialisation | None = None,
    width: int | None = None,
    optimiser: Optimiser | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    anneal: bool | None = None,
    step_size: int = 0,
    gamma: float = 0.1,
    precision: Precision = "float32",
) -> Encoder:
    """Train an autoencoder on a table of categorical columns.

    A training runs on one thread, so that it repeats exactly; use `train_each` to occupy more cores. An
    interrupted call continues from its last checkpoint in the cache.

    Parameters
    ----------
    table : pandas.DataFrame
        A feature table, or any other table of categorical columns. It must have no missing value, and at
        most 10,000 distinct values over all columns.
    recipe : {"paper", "digits"}, default "paper"
        The paper's fully connected network (Table 2), or the digit encoder (see Notes).
    epochs : int, default 10
        The number of passes over the training rows.
    seed : int, default 0
        Determines the initial weights, the order of the rows and a random split. After a few epochs, the
        accuracy of Table 2 differs by up to six percentage points between seeds.
    folder : str or Path, optional
        A directory in which the result is saved as ``<label>_best.npz``. An equal call later loads that file,
        and a different one never overwrites it.
    label : str, optional
        The stem of the saved files. By default it is a hash of the table and the settings.
    save_each_epoch : int, default 0
        If positive, the encoder is also saved at this interval, as ``<label>_epoch<n>.npz``.
    latent : int, default 3
        The number of latent coordinates; at most 64 for the digit encoder.
    train_set : float, default 2/3
        The fraction of the rows that is used for training. The others are the validation rows.
    split : {"content", "random"}, default "content"
        "content" assigns a row by a hash of its values (`in_training`), so that no row or E8-exchanged row
        is in both sets. "random" is the authors' split, for reproducing the paper: it permutes the rows, so
        a repeated row can be in both sets, which inflates the validation accuracy.
    dimensions : str, optional
        The layer sizes of the recipe "paper", separated by commas, in the notation of the paper's handbook:
        integers, ``latent``, and multiples of the one-hot width such as ``2*l_ohe-325``. Default: `TABLE_2`.
    activation : str, optional
        One of `ACTIVATIONS`, for the recipe "paper". It follows every layer. Default: "LeakyReLU".
    criterion : str, optional
        One of `CRITERIA`, for the recipe "paper": the function F of Eq. 9. Default: "CE".
    dropout : float, optional
        The dropout probability of the first and last hidden layers, for the recipe "paper". Default: 0.
    initialisation : {"shifted", "he", "pytorch"}, optional
        The initial weights of the recipe "paper", which are Gaussian in each case. "he" has the variance
        2/fan-in and zero biases. "shifted", the default, adds biases that start the layers of at most 32
        neurons on the linear side of the rectifier, and has small output weights; it was the most accurate in
        short trainings. "pytorch" has the variance of `torch.nn.Linear`, as in the authors' program and the
        bundled runs.
    width : int, optional
        The width of the residual networks of the recipe "digits", at most 4,096. Default: 128.
    optimiser : str, optional
        One of `OPTIMISERS`. Default: "Adam" for "paper", and "AdamW" for "digits".
    learning_rate : float, optional
        Default: 1e-4 for "paper", and 3e-3 for "digits".
    batch_size : int, optional
        The number of rows in a step. Default: 32 for "paper", and 512 for "digits".
    anneal : bool, optional
        Whether the learning rate warms up, and falls linearly to zero over the second half of the training.
        Default: False for "paper", and True for "digits".
    step_size : int, default 0
        If positive, the learning rate is multiplied by `gamma` after every `step_size` epochs.
    gamma : float, default 0.1
        The factor of that schedule.
    precision : {"float32", "float64", "bfloat16"}, default "float32"
        With "bfloat16", only the matrix products are rounded to that type. In "float32" on the CPU, the
        paper's network takes a faster, compiled step, except with dropout or Softmax.

    Returns
    -------
    Encoder
        The encoder of the epoch with the highest validation accuracy, and the history of all epochs.

    Raises
    ------
    ValueError
        If an option is invalid or belongs to the other recipe, the table cannot be split, the network does
        not fit in memory, or the loss diverges.
    FileExistsError
        If `folder` holds another training with the same `label`.

    Notes
    -----
    The digit encoder writes each coordinate as an integer below 1,024, and assigns a grid cell to each of the
    24,576 most frequent single-E8 feature vectors of its training rows; the paper's two geometries have about
    13,000. Any other is decoded as a similar one. Tables that are not feature tables, and more than three
    latent coordinates, get no such cells and are reconstructed less accurately.

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys import orbifolds
    >>> table = pd.DataFrame({"a": [n % 7 for n in range(200)], "b": [n % 5 for n in range(200)]})
    >>> orbifolds.train(table, epochs=2, dimensions="l_ohe, 16, latent, 16, l_ohe", precision="float64")
    Encoder('paper', 2 columns to 3, 2 epochs)
    """
    options = dict(locals())  # the arguments, by name
    table = _prepare_table(options.pop("table"))
    return train_encoder(table, _create_job(table, options))


def train_each(
    table: pd.DataFrame,
    configurations: Mapping[str, Mapping[str, Any]],
    seeds: int = 1,
    *,
    recipe: Recipe = "paper",
    epochs: int = 10,
    seed: int = 0,
    folder: str | Path | None = None,
    label: str = "",
    save_each_epoch: int = 0,
    latent: int = 3,
    train_set: float = 2 / 3,
    split: Split = "content",
    dimensions: str | None = None,
    activation: Activation | None = None,
    criterion: Criterion | None = None,
    dropout: float | None = None,
    initialisation: Initialisation | None = None,
    width: int | None = None,
    optimiser: Optimiser | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    anneal: bool | None = None,
    step_size: int = 0,
    gamma: float = 0.1,
    precision: Precision = "float32",
) -> pd.DataFrame:
    """Train several configurations with several seeds in parallel, and return their histories.

    Each history is cached, and equal configurations are trained once.

    Parameters
    ----------
    table : pandas.DataFrame
        The rows, as for `train`.
    configurations : mapping of str to mapping
        For each name, the arguments of `train` in which it differs from the common ones below.
    seeds : int, default 1
        The number of trainings of each configuration, with consecutive seeds from `seed` on.
    epochs : int, default 10
        The number of passes over the training rows. With 0, nothing is trained and the result is empty.
    folder, label, save_each_epoch : optional
        As for `train`. A label that several trainings share becomes ``<label>_<configuration>_seed<n>``.
    recipe, seed, latent, train_set, split, precision : optional
        As for `train`.
    dimensions, activation, criterion, dropout, initialisation, width : optional
        The network, as for `train`.
    optimiser, learning_rate, batch_size, anneal, step_size, gamma : optional
        The optimisation, as for `train`.

    Returns
    -------
    pandas.DataFrame
        A row for each ``configuration``, ``seed`` and ``epoch``, with the columns of `Encoder.history` and
        the table's number of ``rows``. The module `histories` evaluates it.

    Raises
    ------
    ValueError, FileExistsError
        As `train` does.

    Examples
    --------
    >>> import pandas as pd
    >>> from latentphys import orbifolds
    >>> table = pd.DataFrame({"a": [n % 7 for n in range(200)], "b": [n % 5 for n in range(200)]})
    >>> configurations = {"2D": {"latent": 2}, "3D": {}}
    >>> histories = orbifolds.train_each(table, configurations, epochs=2, precision="float64")
    >>> histories.configuration.tolist()
    ['2D', '2D', '3D', '3D']
    """
    common_options = dict(locals())  # the arguments, by name
    for name in ("table", "configurations", "seeds"):
        del common_options[name]
    table = _prepare_table(table)
    _check_configurations(configurations)
    seed_count = check_integer("seeds", seeds, 1)
    if check_integer("epochs", epochs) == 0:
        return pd.DataFrame()

    jobs = _create_jobs(table, configurations, seed_count, common_options)
    distinct_jobs = list({job.identifier: job for job in jobs.values()}.values())
    results = parallel.run(compute_history, [(table, job) for job in distinct_jobs], "trainings")
    histories = {job.identifier: history for job, history in zip(distinct_jobs, results, strict=True)}

    named_histories = {name_and_seed: histories[job.identifier] for name_and_seed, job in jobs.items()}
    combined = pd.concat(named_histories, names=["configuration", "seed"])
    return combined.reset_index(level=["configuration", "seed"]).reset_index(drop=True)


def _prepare_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return the validated `table`, with the common column names if it is a feature table."""
    check_instance("table", table, pd.DataFrame)
    if table.empty:
        raise ValueError(f"table must have rows and columns, but its shape is {table.shape}")
    if table.columns.has_duplicates:
        raise ValueError(f"table repeats the column {table.columns[table.columns.duplicated()][0]!r}")
    for name, column in table.items():
        if column.hasnans:
            raise ValueError(f"column {name!r} of table has no value in row {table.index[column.isna()][0]}")
    return normalise_column_names(table)


def _check_configurations(configurations: Mapping[str, Mapping[str, Any]]) -> None:
    description = 'a dictionary of named options, such as {"2D": {"latent": 2}}'
    check_instance("configurations", configurations, (Mapping,), description)
    if not configurations:
        raise ValueError("configurations must not be empty")
    for name, overrides in configurations.items():
        check_instance(f"configurations[{name!r}]", overrides, (Mapping,), "a dictionary of options")


def _create_job(table: pd.DataFrame, arguments: Mapping[str, Any]) -> Job:
    """Return the job for the `arguments` of `train`, which it validates."""
    options = dict(arguments)
    folder = options.pop("folder")
    output_directory = None if folder is None else check_path("folder", folder)
    label = check_instance("label", options.pop("label"), str)
    save_interval = check_integer("save_each_epoch", options.pop("save_each_epoch"))
    if save_interval and output_directory is None:
        raise ValueError("save_each_epoch needs a folder")
    return Job(build_settings(table, options), output_directory, label, save_interval)


def _create_jobs(
    table: pd.DataFrame,
    configurations: Mapping[str, Mapping[str, Any]],
    seed_count: int,
    common_options: Mapping[str, Any],
) -> dict[tuple[str, int], Job]:
    """Return the job for each configuration's name and seed."""
    jobs = {}
    for offset in range(seed_count):
        for name, overrides in configurations.items():
            options = {**common_options, **overrides}
            seed = check_integer("seed", options["seed"]) + offset
            options["seed"] = seed
            is_label_shared = seed_count > 1 or (len(configurations) > 1 and "label" not in overrides)
            if check_instance("label", options["label"], str) and is_label_shared:
                options["label"] += f"_{name}_seed{seed}"
            jobs[name, seed] = _create_job(table, options)
    return jobs
