"""A trained autoencoder, together with the columns, fixed points and categories that define its input."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray

from latentphys import paths, storage
from latentphys._training.config import PRECISIONS
from latentphys._training.devices import use_seed
from latentphys._training.state import convert_state_to_torch
from latentphys._utils.validation import check_array, check_boolean, check_instance, check_path
from latentphys.orbifolds._autoencoder.alignment import relabel_table, resolve_table_sources
from latentphys.orbifolds._autoencoder.digits import DigitNetwork
from latentphys.orbifolds._autoencoder.networks import PaperNetwork
from latentphys.orbifolds._autoencoder.one_hot import UNSEEN
from latentphys.orbifolds._autoencoder.settings import IMPLIED_SETTINGS
from latentphys.orbifolds._autoencoder.splits import select_training_rows
from latentphys.orbifolds._features.columns import get_e8_swap_permutation, normalise_column_names
from latentphys.orbifolds._features.source import FeatureSource, set_sources

type Network = PaperNetwork | DigitNetwork

BUNDLED_ENCODERS = ("paper", "digits")
CHUNK_SIZE = 1024  # rows that pass through a network at a time
# Relative to their validation accuracy, the bundled encoders reach at least 0.8 on rows of their own
# geometries, and less than 0.6 on rows of others.
MIN_RELATIVE_ACCURACY = 0.75
NUMERIC_KINDS = "biuf"


@dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """A trained autoencoder of a table with categorical columns. Made by `train` or `load_encoder`.

    Attributes
    ----------
    columns : list
        The names of the input columns.
    categories : list of ndarray
        For each column, the sorted values that it or its partner in the other E8 took in the training rows.
    most_frequent : list of int
        For each column, the index of its most frequent category.
    sources : list of str
        For each label L, the geometry and its fixed points. Empty if the table recorded none.
    settings : dict
        The options of `train`, the table's number of ``rows``, and the ``key`` that identifies the training.
    weights : dict of ndarray
        The state of the network at the epoch with the highest validation accuracy.
    history : pandas.DataFrame
        A row for each ``epoch``, with the mean ``loss`` of its steps, and ``train_loss``, ``train_accuracy``,
        ``validation_loss`` and ``validation_accuracy`` after it. These are evaluated on at most 10,000
        training rows and 60,000 validation rows. Accuracies are fractions of the cells.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> encoder = orbifolds.load_encoder("paper")
    >>> table = orbifolds.features(orbifolds.draw_models("Z8-I_1_1", 5), "Z8-I_1_1", [1, 3])
    >>> latent = encoder.encode(table)
    >>> latent.shape, encoder.decode(latent).shape
    ((5, 3), (5, 20))
    """

    columns: list[Any]
    categories: list[NDArray[Any]]
    most_frequent: list[int]
    sources: list[str]
    settings: dict[str, Any]
    weights: dict[str, NDArray[Any]]
    history: pd.DataFrame

    def __repr__(self) -> str:
        """Return the recipe, the sizes and the number of epochs."""
        sizes = f"{len(self.columns)} columns to {self.settings['latent']}"
        return f"Encoder({self.settings['recipe']!r}, {sizes}, {len(self.history)} epochs)"

    @functools.cached_property
    def network(self) -> Network:
        """The PyTorch module, in evaluation mode."""
        category_counts = [len(values) for values in self.categories]
        settings = IMPLIED_SETTINGS | self.settings
        network: Network
        with use_seed(settings["seed"]):
            if settings["recipe"] == "digits":
                e8_swap = get_e8_swap_permutation(self.columns)
                network = DigitNetwork(category_counts, e8_swap, settings["latent"], settings["width"])
            else:
                names = ("latent", "dimensions", "activation", "criterion", "dropout", "initialisation")
                network = PaperNetwork(category_counts, **{name: settings[name] for name in names})
        network.to(self._dtype)
        if self.weights:
            network.load_state_dict(convert_state_to_torch(self.weights))
        return network.eval()

    @property
    def _dtype(self) -> torch.dtype:
        return PRECISIONS[self.settings["precision"]]

    @functools.cached_property
    def _parsed_sources(self) -> list[FeatureSource]:
        return [FeatureSource.parse(source) for source in self.sources]

    @property
    def _trained_labels(self) -> list[Any]:
        """The values of L in the training rows."""
        return list(self.categories[self.columns.index("L")].tolist()) if "L" in self.columns else []

    def align(self, table: pd.DataFrame, geometry: str | Sequence[str] = ()) -> pd.DataFrame:
        """Return a table with this encoder's column order and labels L. The other methods call this.

        A feature table records its geometries and fixed points in ``attrs["sources"]``, from which the label
        L is filled in. In a table without that record, such as one read by pandas, L is only an index. Its
        rows are accepted if their reconstruction accuracy is at least 75% of the validation accuracy, and
        highest under their own label. Otherwise `geometry` must be given.

        Parameters
        ----------
        table : pandas.DataFrame
            The encoder's columns, in any order.
        geometry : str or sequence of str, optional
            For a table without a record, the name of its geometry, or a name for each value of L.

        Returns
        -------
        pandas.DataFrame
            The rows of `table`, with the encoder's `columns` and `sources`.

        Raises
        ------
        ValueError
            If the columns, geometries or fixed points are not the encoder's; if one has exact features and
            the other those of `compute_published_features`; or if the geometry cannot be determined.
        """
        check_instance("table", table, pd.DataFrame)
        table_sources = resolve_table_sources(table, geometry, self._parsed_sources)
        table = normalise_column_names(table)
        if table_sources and self.sources:
            table = relabel_table(table, table_sources, self._parsed_sources, self._trained_labels)
        missing = [name for name in self.columns if name not in table]
        extra = [name for name in table if name not in self.columns]
        extra += table.columns[table.columns.duplicated()].tolist()
        if missing or extra:
            raise ValueError(f"table does not match the encoder: it lacks {missing} and adds {extra}")
        table = table[self.columns]
        set_sources(table, self._parsed_sources)
        if bool(table_sources) != bool(self.sources):
            self._verify_labels(table)
        return table

    def _verify_labels(self, table: pd.DataFrame) -> None:
        """Raise unless the reconstruction accuracy of the aligned `table` supports each of its labels."""
        validation_accuracy = self.history.validation_accuracy.max()
        groups = list(table.groupby("L")) if self._trained_labels else [(None, table)]
        for label, rows in groups:
            if rows.empty:
                continue
            sample = rows.iloc[:: 1 + len(rows) // CHUNK_SIZE]
            candidates = {other: sample.assign(L=other) for other in self._trained_labels} or {None: sample}
            accuracies = {other: self._compute_accuracy(candidate) for other, candidate in candidates.items()}
            accuracy = accuracies.get(label, 0.0)
            if accuracy >= max(MIN_RELATIVE_ACCURACY * validation_accuracy, *accuracies.values()):
                continue
            subject = "the rows" if label is None else f"the rows with L = {label!s}"
            names = [source.geometry_name for source in self._parsed_sources]
            remedy = f"encoder.align(table, one of {names})" if names else "table.attrs.clear()"
            raise ValueError(
                f"cannot determine the geometry of {subject}: the {'table' if names else 'encoder'} records "
                f"none, and their reconstruction accuracy is {accuracy:.0%}, against "
                f"{validation_accuracy:.0%} in validation. If the geometry is known, use {remedy}"
            )

    def _compute_accuracy(self, aligned_table: pd.DataFrame) -> float:
        decoded = self.decode(self.encode(aligned_table, warn=False))
        return float((decoded.to_numpy() == aligned_table.to_numpy()).mean())

    def compute_codes(self, table: pd.DataFrame) -> NDArray[np.int16]:
        """Compute the index of each cell's value among its column's `categories`.

        Parameters
        ----------
        table : pandas.DataFrame
            Rows that `align` accepts.

        Returns
        -------
        ndarray of int16, shape (rows, columns)
            The indices, with -1 for a value that did not occur in training.
        """
        table = self.align(table)
        codes = np.empty(table.shape, dtype=np.int16)
        for index, (name, categories) in enumerate(zip(self.columns, self.categories, strict=True)):
            codes[:, index] = pd.Index(categories).get_indexer(pd.Index(table[name]))
        return codes

    def held_out(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of a table that this encoder's split excludes from training.

        Parameters
        ----------
        table : pandas.DataFrame
            Rows that `align` accepts. After ``split="content"`` this may be any table; after
            ``split="random"`` it must be the one that the encoder was trained on, in the same order.

        Returns
        -------
        pandas.DataFrame
            The aligned validation rows.

        Raises
        ------
        ValueError
            If the split was random and `table` is another table.
        """
        table = self.align(table)
        is_training = select_training_rows(self._restore_dtypes(table), IMPLIED_SETTINGS | self.settings)
        return table[~is_training]

    def _restore_dtypes(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return `table` in the dtypes of the training table, since the split hashes 1 and 1.0 differently.

        A value that the dtype cannot represent is not in a training row, so its conversion is immaterial.
        """
        restored = table.copy(deep=False)
        for name, categories in zip(self.columns, self.categories, strict=True):
            column = table[name]
            if column.dtype == categories.dtype:
                continue
            if categories.dtype.kind in NUMERIC_KINDS:
                numbers = pd.to_numeric(column, errors="coerce").fillna(0).to_numpy()
                with np.errstate(invalid="ignore"):
                    restored[name] = numbers.astype(categories.dtype)
            elif column.dtype.kind in NUMERIC_KINDS:  # the training table held these numbers as objects
                codes = pd.Index(categories).get_indexer(pd.Index(column))
                restored[name] = np.where(codes == UNSEEN, column, categories[codes])
        return restored

    def encode(self, table: pd.DataFrame, warn: bool = True) -> NDArray[Any]:
        """Compute the latent coordinates of each row.

        Parameters
        ----------
        table : pandas.DataFrame
            Rows that `align` accepts.
        warn : bool, default True
            Whether to warn of values that did not occur in training. Such a value activates no input, and is
            never reconstructed.

        Returns
        -------
        ndarray, shape (rows, latent)
            The coordinates. Those of the digit encoder are floats with integer values from 0 to 1,023.
        """
        codes = self.compute_codes(table)
        unseen_counts = np.count_nonzero(codes == UNSEEN, axis=0).tolist()
        if check_boolean("warn", warn) and any(unseen_counts):
            counts = {name: count for name, count in zip(self.columns, unseen_counts, strict=True) if count}
            warnings.warn(f"values unseen in training, by column: {counts}", stacklevel=2)
        latent = torch.empty(len(codes), self.settings["latent"], dtype=self._dtype)
        return self._apply_in_chunks(self.network.encode, torch.from_numpy(codes), latent)

    def decode(self, latent: ArrayLike) -> pd.DataFrame:
        """Compute the most probable row at each latent point.

        Parameters
        ----------
        latent : array_like, shape (rows, latent)
            Finite coordinates.

        Returns
        -------
        pandas.DataFrame
            A row for each point, with the encoder's `columns`. It need not be the features of any model;
            `nearest_models` finds those that are closest.
        """
        coordinates = check_array("latent", latent, ("rows", self.settings["latent"]))
        points = torch.tensor(np.ascontiguousarray(coordinates), dtype=self._dtype)

        def predict_codes(chunk: torch.Tensor) -> torch.Tensor:
            return self.network.one_hot.predict_codes(self.network.decode(chunk))

        output = torch.empty(len(points), len(self.columns), dtype=torch.int16)
        codes = self._apply_in_chunks(predict_codes, points, output)
        table = pd.DataFrame(
            {name: self.categories[index][codes[:, index]] for index, name in enumerate(self.columns)}
        )
        set_sources(table, self._parsed_sources)
        return table

    def _apply_in_chunks(
        self, function: Callable[[torch.Tensor], torch.Tensor], rows: torch.Tensor, output: torch.Tensor
    ) -> NDArray[Any]:
        """Fill `output` with `function(rows)`. A list of small results would fragment the heap."""
        with torch.no_grad():
            for start in range(0, len(rows), CHUNK_SIZE):
                output[start : start + CHUNK_SIZE] = function(rows[start : start + CHUNK_SIZE])
        return output.numpy()

    def save(self, path: str | Path, overwrite: bool = False, float16: bool = False) -> None:
        """Write the encoder to one ``.npz`` file, which holds no pickle and which `load_encoder` opens.

        Parameters
        ----------
        path : str or Path
            The file to write.
        overwrite : bool, default False
            Whether to replace a file with different content.
        float16 : bool, default False
            Whether to round the weight matrices to half precision, which halves the file.

        Raises
        ------
        FileExistsError
            If `path` holds different content and `overwrite` is False.
        """
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if check_boolean("float16", float16):
            fields["weights"] = {
                name: array.astype(np.float16) if array.ndim > 1 else array
                for name, array in self.weights.items()
            }
        storage.save(check_path("path", path), "encoder", fields, check_boolean("overwrite", overwrite))


def load_encoder(path: str | Path) -> Encoder:
    """Load a saved or a bundled encoder.

    Parameters
    ----------
    path : str or Path
        A file written by `Encoder.save` or `train`, or the name of a bundled encoder of the paper's two
        geometries: "paper" (Table 2) or "digits". Both take exact features.

    Returns
    -------
    Encoder
        The encoder, with its settings and history.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If the file is damaged or is not an encoder.

    Examples
    --------
    >>> from latentphys import orbifolds
    >>> orbifolds.load_encoder("paper")
    Encoder('paper', 20 columns to 3, 96 epochs)
    """
    file = check_path("path", path)
    if path in BUNDLED_ENCODERS:
        file = paths.data("orbifolds", f"encoder_{path}.npz")
    advice = f"; path must name an encoder file, or one of {BUNDLED_ENCODERS}"
    return Encoder(**storage.load(paths.find(file, advice), "encoder"))
