"""The execution of trainings: the split, the evaluation after each epoch, and the saved encoders."""

import dataclasses
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from latentphys import paths, storage
from latentphys._training.config import TrainingConfig
from latentphys._training.loop import Trainer
from latentphys._training.state import convert_state_to_numpy
from latentphys._utils.memory import check_memory
from latentphys.orbifolds._autoencoder.backpropagation import create_step
from latentphys.orbifolds._autoencoder.digits import DigitNetwork
from latentphys.orbifolds._autoencoder.encoder import CHUNK_SIZE, Encoder, Network, load_encoder
from latentphys.orbifolds._autoencoder.settings import Settings
from latentphys.orbifolds._autoencoder.splits import select_training_rows
from latentphys.orbifolds._features.columns import get_e8_swap_permutation
from latentphys.orbifolds._features.source import get_sources

MAX_CATEGORIES = 10_000  # over all columns
MIN_TRAINING_ROWS = 2  # batch normalisation needs a variance
MAX_SCORED_ROWS = {"train": 10_000, "validation": 60_000}  # after each epoch
BYTES_PER_PADDED_OUTPUT = 3 * 4  # float32: the gathered outputs, their masked copy and its softmax
KEY_LABEL_LENGTH = 8  # characters of the key that replace an empty label
CELL_ASSIGNMENT_FRACTION = 0.25  # of the epochs, after which the digit encoder assigns its cells


@dataclasses.dataclass(frozen=True)
class Job:
    """The settings of one training, and the files to which it writes its encoders."""

    settings: Settings
    output_directory: Path | None = None
    label: str = ""
    save_interval: int = 0  # in epochs

    @property
    def identifier(self) -> tuple[object, ...]:
        """Equal for jobs that compute the same result and write the same files."""
        return self.settings["key"], self.output_directory, self.label, self.save_interval

    def get_encoder_path(self, suffix: str) -> Path:
        """Return the path of the encoder with `suffix`, which is "best" or "epoch<n>"."""
        stem = paths.escape_file_name(self.label or self.settings["key"][:KEY_LABEL_LENGTH])
        return (self.output_directory or Path()) / f"{stem}_{suffix}.npz"

    def get_cache_path(self, kind: str) -> Path:
        """Return the path of the "checkpoint" or "history". It does not depend on the library's source."""
        return paths.cache() / f"{self.settings['key']}.{kind}.npz"

    def load_saved_encoder(self) -> Encoder | None:
        """Return the result of an earlier, equal job, if all of its files exist."""
        path = self.get_encoder_path("best")
        if self.output_directory is None or not path.exists():
            return None
        encoder = load_encoder(path)
        if encoder.settings["key"] != self.settings["key"]:
            raise FileExistsError(f"{path} is from another training: choose another label, or remove it")
        interval = self.save_interval
        saved_epochs = range(interval, self.settings["epochs"] + 1, interval) if interval else []
        is_complete = all(self.get_encoder_path(f"epoch{epoch}").exists() for epoch in saved_epochs)
        return encoder if is_complete else None


def _create_untrained_encoder(training_rows: pd.DataFrame, settings: Settings) -> Encoder:
    """Return an encoder without weights. A column shares its categories with its partner in the other E8."""
    columns = list(training_rows)
    categories = []
    most_frequent = []
    for name, partner_index in zip(columns, get_e8_swap_permutation(columns), strict=True):
        values = pd.concat([training_rows[name], training_rows[columns[partner_index]]]).drop_duplicates()
        _, sorted_values = pd.factorize(values.to_numpy(), sort=True)
        mode = training_rows[name].value_counts().idxmax()
        categories.append(sorted_values)
        most_frequent.append(int(pd.Index(sorted_values).get_indexer(pd.Index([mode]))[0]))

    category_counts = [len(values) for values in categories]
    widest_column = columns[np.argmax(category_counts)]
    if sum(category_counts) > MAX_CATEGORIES:
        raise ValueError(
            f"the columns of table have over {MAX_CATEGORIES:,} distinct values; "
            f"is {widest_column!r} categorical?"
        )
    # The loss pads every column to the widest one.
    row_count = min(max(settings["batch_size"], CHUNK_SIZE), settings["rows"])
    check_memory(
        BYTES_PER_PADDED_OUTPUT * row_count * len(columns) * max(category_counts),
        f"a batch of a table with {len(columns):,} columns and {max(category_counts):,} distinct values "
        f"in {widest_column!r}",
    )
    sources = [str(source) for source in get_sources(training_rows)]
    return Encoder(columns, categories, most_frequent, sources, settings, {}, pd.DataFrame())


def _compute_loss_and_accuracy(network: Network, codes: torch.Tensor) -> tuple[float, float]:
    codes = codes.to(network.one_hot.starts.device)
    total_loss = 0.0
    correct_count = 0
    for chunk in codes.split(CHUNK_SIZE):
        outputs = network.decode(network.encode(chunk))
        total_loss += network.compute_reconstruction_loss(outputs, chunk).item() * len(chunk)
        correct_count += int((network.one_hot.predict_codes(outputs) == chunk).sum())
    return total_loss / len(codes), correct_count / codes.numel()


class _EncoderTraining:
    """The split, the network and the evaluation of one job."""

    def __init__(self, table: pd.DataFrame, job: Job) -> None:
        self.job = job
        is_training = select_training_rows(table, job.settings)
        if not MIN_TRAINING_ROWS <= is_training.sum() < len(table):
            raise ValueError(
                f"table has too few distinct rows for a training and a validation set: {is_training.sum()} "
                f"of its {len(table)} rows are for training"
            )
        self.encoder = _create_untrained_encoder(table[is_training], job.settings)
        codes = self.encoder.compute_codes(table)
        subsets = {
            "train": torch.from_numpy(codes[is_training]),
            "validation": torch.from_numpy(codes[~is_training]),
        }

        rng = np.random.default_rng(0)
        self.scored_codes = {}
        for name, maximum in MAX_SCORED_ROWS.items():
            indices = rng.permutation(len(subsets[name]))[:maximum]
            self.scored_codes[name] = subsets[name][np.sort(indices)]

        hyperparameters = {
            field.name: job.settings[field.name] for field in dataclasses.fields(TrainingConfig)
        }
        self.trainer = Trainer(
            self.encoder.network,
            subsets["train"],
            TrainingConfig(**hyperparameters),
            evaluate=self.evaluate_epoch,
            checkpoint=job.get_cache_path("checkpoint"),
            keep_best="validation_accuracy",
            create_step=create_step,
        )

    def copy_encoder(self, history: pd.DataFrame) -> Encoder:
        """Return an encoder with a copy of the network's present weights."""
        weights = convert_state_to_numpy(self.encoder.network.state_dict())
        return dataclasses.replace(self.encoder, weights=weights, history=history)

    def evaluate_epoch(self, network: Network, epoch: int) -> dict[str, float]:
        """Return the history's scores after `epoch`, and save the encoder if the job asks for it."""
        job = self.job
        epoch_count = job.settings["epochs"]
        assignment_epoch = math.ceil(CELL_ASSIGNMENT_FRACTION * epoch_count)
        if isinstance(network, DigitNetwork) and epoch == assignment_epoch and epoch < epoch_count:
            network.assign_cells(self.trainer.samples)
        scores = {}
        for name, codes in self.scored_codes.items():
            scores[f"{name}_loss"], scores[f"{name}_accuracy"] = _compute_loss_and_accuracy(network, codes)
        if job.save_interval and epoch % job.save_interval == 0:
            snapshot = self.copy_encoder(pd.DataFrame([{"epoch": epoch, **scores}]))
            snapshot.save(job.get_encoder_path(f"epoch{epoch}"))
        return scores

    def fit(self) -> Encoder:
        """Train the encoder, save it if the job asks for it, and remove the checkpoint."""
        history = self.trainer.fit()
        encoder = self.copy_encoder(history)
        if self.job.output_directory is not None:
            encoder.save(self.job.get_encoder_path("best"))
        with suppress(OSError):  # there may be no checkpoint, or no writable cache
            self.job.get_cache_path("checkpoint").unlink()
        return encoder


def train_encoder(table: pd.DataFrame, job: Job) -> Encoder:
    """Return the encoder of `job`: loaded if it was saved before, and otherwise trained."""
    return job.load_saved_encoder() or _EncoderTraining(table, job).fit()


def compute_history(table: pd.DataFrame, job: Job) -> pd.DataFrame:
    """Return the history of `job`. A cached one is used unless the job also saves its encoder."""
    path = job.get_cache_path("history")
    history: pd.DataFrame | None = None if job.output_directory else storage.load_entry(path, "history")
    if history is None:
        history = train_encoder(table, job).history.assign(rows=len(table))
        storage.save_entry(path, "history", history)
    return history
