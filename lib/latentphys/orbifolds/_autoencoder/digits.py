"""The digit encoder: each latent coordinate is an integer below 1,024, written in digits, coarse first.

The accuracy of a smooth map into three dimensions saturates however large the network is, whereas digits can
hold 30 bits. The two E8s of a model are nearly independent, so a row is divided into two *blocks* of columns,
one for each E8, and one network encodes both: the first in the coarse base-32 digit of each axis, and the
second in the fine one. A table without E8-exchanged columns is a single block of six digits.

Gradient descent arranges the blocks on a grid, but leaves similar ones in the same cell. So after the first
epochs, `assign_cells` gives each distinct block of the training set the nearest free cell. From then on the
encoder is a lookup table, and only the decoder is trained.

The attributes `salts`, `keys`, `homes`, `embedding`, `encoder`, `to_digits`, `cells`, `decoder`, `own_head`
and `shared_head` name the weights in stored encoders, and must not be renamed.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from latentphys.orbifolds._autoencoder.one_hot import OneHot

LEVEL_COUNT = 1024  # values of a latent coordinate
BASES_BY_BLOCK_COUNT = {2: (32,), 1: (16, 4, 2, 2, 2, 2)}  # the digits of one block, on each axis
MAX_LATENT = 64
MAX_WIDTH = 4096

GRID_SIZE = 32  # cells along each axis
GRID_AXES = 3  # further axes share the cells of these
CELL_COUNT = GRID_SIZE**GRID_AXES
LEVELS_PER_CELL = LEVEL_COUNT // GRID_SIZE
MAX_OCCUPANCY = 0.75  # in a fuller grid, the nearest free cell is far from the proposed one
CELL_VECTOR_SIZE = 24  # the decoder learns a vector for each cell
CELL_GAIN = 10.0  # a cell occurs in few batches, so its vector needs a larger effective learning rate

NEIGHBOURHOOD_RADIUS = 0.04  # of the agreement term, as a fraction of an axis
AGREEMENT_WEIGHT = 3.0  # of that term, relative to the cross entropy
EXCLUDED_LOGIT = -1e9  # finite, so that a batch of one row has a defined softmax

SALT_LIMIT = 2**40  # keys then collide rarely, and do not overflow
NO_KEY = torch.iinfo(torch.int64).max
KEY_CHUNK_SIZE = 2**16  # blocks whose keys are computed at a time


class Residual(nn.Sequential):
    """The map x + MLP(x), with layer normalisation before the perceptron."""

    def __init__(self, width: int) -> None:
        hidden_width = 2 * width
        super().__init__(
            nn.LayerNorm(width), nn.Linear(width, hidden_width), nn.ReLU(), nn.Linear(hidden_width, width)
        )

    def forward(self, values: Tensor) -> Tensor:
        """Return `values` plus the perceptron's output."""
        update: Tensor = super().forward(values)  # type: ignore[no-untyped-call]
        return values + update


def find_nearest_free_cells(proposed_cells: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return distinct cells (n, axes): each of `proposed_cells` in turn takes the nearest unoccupied one."""
    penalties = np.zeros((GRID_SIZE,) * proposed_cells.shape[1], dtype=np.float32)  # infinite if occupied
    cells = np.empty(proposed_cells.shape, dtype=np.int64)
    for index, proposed_cell in enumerate(proposed_cells):
        squared_offsets = np.square(np.arange(GRID_SIZE) - proposed_cell[:, None], dtype=np.float32)
        squared_distances = sum(np.ix_(*squared_offsets)) + penalties  # broadcast over the whole grid
        cells[index] = np.unravel_index(squared_distances.argmin(), penalties.shape)
        penalties[tuple(cells[index])] = np.inf
    return cells


def _partition_columns(e8_swap: Sequence[int]) -> tuple[list[list[int]], list[int]]:
    """Return the columns that belong to each block alone, and those that all blocks share."""
    first_e8 = [column for column, partner in enumerate(e8_swap) if partner > column]
    if not first_e8:
        return [list(e8_swap)], []
    second_e8 = [e8_swap[column] for column in first_e8]
    shared = [column for column, partner in enumerate(e8_swap) if partner == column]
    return [first_e8, second_e8], shared


class DigitNetwork(nn.Module):
    """The digit encoder of a table whose columns are permuted by `e8_swap` when the E8s are exchanged."""

    block_columns: Tensor  # (blocks, columns of a block) its own columns, followed by the shared ones
    output_order: Tensor  # (width,) the permutation from the heads' outputs to the one-hot entries
    bases: Tensor  # (digits, 1)
    place_values: Tensor  # (blocks, digits, 1)
    salts: Tensor  # a block's hash key is the dot product of these with the codes of its own columns
    keys: Tensor  # (CELL_COUNT,) the keys of the blocks with an assigned cell, sorted and padded with NO_KEY
    homes: Tensor  # (CELL_COUNT, axes) their cells

    def __init__(
        self, category_counts: Sequence[int], e8_swap: Sequence[int], latent: int, width: int
    ) -> None:
        super().__init__()
        own_columns, shared_columns = _partition_columns(e8_swap)
        self.one_hot = OneHot(category_counts)
        self.block_one_hot = OneHot([category_counts[column] for column in own_columns[0] + shared_columns])
        self._register_layout(own_columns, shared_columns)
        self.register_buffer("salts", torch.randint(SALT_LIMIT, (len(own_columns[0]),)))
        self.register_buffer("keys", torch.full((CELL_COUNT,), NO_KEY))
        self.register_buffer("homes", torch.zeros(CELL_COUNT, latent, dtype=torch.uint8))

        digit_count = latent * len(self.bases)
        embedding = torch.randn(self.block_one_hot.width, width, dtype=torch.float64)
        self.embedding = nn.Parameter(embedding / math.sqrt(self.block_columns.shape[1]))
        self.encoder = nn.Sequential(Residual(width), Residual(width), nn.LayerNorm(width))
        self.to_digits = nn.Sequential(
            nn.Linear(width, digit_count, bias=False),
            nn.BatchNorm1d(digit_count, affine=False, momentum=0.02),
        )

        self.cells = nn.Parameter(torch.zeros(CELL_COUNT, CELL_VECTOR_SIZE))
        self.decoder = nn.Sequential(
            nn.Linear(digit_count + CELL_VECTOR_SIZE, width),
            Residual(width),
            Residual(width),
            nn.LayerNorm(width),
        )
        shared_width = sum(category_counts[column] for column in shared_columns)
        self.own_head = nn.Linear(width, self.block_one_hot.width - shared_width)
        self.shared_head = (
            nn.Sequential(Residual(width), nn.Linear(width, shared_width)) if shared_columns else None
        )

    def _register_layout(self, own_columns: list[list[int]], shared_columns: list[int]) -> None:
        """Register the index tensors that follow from the columns, and therefore are not stored."""
        block_count = len(own_columns)
        head_columns = itertools.chain(*own_columns, shared_columns)
        head_entries = [torch.where(self.one_hot.entry_columns == column)[0] for column in head_columns]
        bases = torch.tensor(BASES_BY_BLOCK_COUNT[block_count], dtype=torch.float32)
        place_values = LEVEL_COUNT / bases.repeat(block_count).cumprod(0)
        buffers = {
            "block_columns": torch.tensor([columns + shared_columns for columns in own_columns]),
            "output_order": torch.cat(head_entries).argsort(),
            "bases": bases[:, None],
            "place_values": place_values.view(block_count, -1, 1),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def _propose_digits(self, blocks: Tensor) -> Tensor:
        """Return the network's digits (n, digits, axes) for the codes `blocks` (n, columns of a block).

        The normal distribution function maps the batch-normalised outputs to a uniform distribution. The
        rounding has the gradient of the identity (the straight-through estimator).
        """
        hidden = self.encoder(self.block_one_hot.multiply_codes(blocks, self.embedding))
        with torch.autocast(blocks.device.type, enabled=False):
            quantiles: Tensor = torch.special.ndtr(self.to_digits(hidden))
        continuous_digits: Tensor = quantiles.unflatten(1, (len(self.bases), -1)) * self.bases
        digits = torch.minimum(continuous_digits.floor(), self.bases - 1)
        return continuous_digits + (digits - continuous_digits).detach()

    def _compute_keys(self, blocks: Tensor) -> Tensor:
        return (blocks[:, : len(self.salts)] * self.salts).sum(dim=1)

    def _compute_cells(self, digits: Tensor) -> Tensor:
        """Return the cells (..., axes) of the blocks with `digits` (..., digits, axes)."""
        coordinates = (digits.detach().round() * self.place_values[0]).sum(dim=-2)
        return coordinates.long() // LEVELS_PER_CELL

    def _look_up_digits(self, blocks: Tensor) -> Tensor:
        """Return the digits of each block's assigned cell, or the network's for a block without one."""
        keys = self._compute_keys(blocks)
        indices = torch.searchsorted(self.keys, keys)
        coordinates = self.homes[indices, None].long() * LEVELS_PER_CELL
        digits = coordinates // self.place_values[0] % self.bases
        is_unassigned = self.keys[indices] != keys
        if is_unassigned.any():
            self.to_digits.eval()
            digits[is_unassigned] = self._propose_digits(blocks[is_unassigned]).detach()
        return digits

    def _encode_digits(self, codes: Tensor) -> Tensor:
        """Return the digits (n, blocks, digits, axes) of `codes` (n, columns)."""
        blocks = codes.long()[:, self.block_columns].flatten(0, 1)
        has_assigned_cells = self.keys[0] != NO_KEY
        digits = self._look_up_digits(blocks) if has_assigned_cells else self._propose_digits(blocks)
        return digits.view(len(codes), len(self.block_columns), *digits.shape[1:])

    def assign_cells(self, codes: Tensor) -> None:
        """Give each distinct block of `codes` its own cell, in order of frequency, up to MAX_OCCUPANCY.

        Nothing is assigned for a single block, since whole rows do not recur, or with more than three axes.
        """
        axis_count = self.homes.shape[1]
        if len(self.block_columns) == 1 or axis_count > GRID_AXES:
            return
        blocks = codes.to(self.keys.device)[:, self.block_columns].flatten(0, 1)
        all_keys = torch.cat([self._compute_keys(chunk) for chunk in blocks.split(KEY_CHUNK_SIZE)])
        keys, first_indices, counts = np.unique(all_keys.cpu().numpy(), return_index=True, return_counts=True)
        capacity = int(GRID_SIZE**axis_count * MAX_OCCUPANCY)
        selected = np.argsort(-counts, kind="stable")[:capacity]

        proposed_digits = self._propose_digits(blocks[first_indices[selected]].long())
        cells = find_nearest_free_cells(self._compute_cells(proposed_digits).cpu().numpy())
        key_order = np.argsort(selected)
        self.keys[: len(selected)] = torch.from_numpy(keys[selected[key_order]])
        self.homes[: len(selected)] = torch.from_numpy(cells[key_order])

    def _decode_digits(self, digits: Tensor) -> Tensor:
        """Return an output for each one-hot entry (n, width), from `digits` (n, blocks, digits, axes)."""
        axes = torch.arange(digits.shape[-1], device=digits.device)
        strides = GRID_SIZE ** (axes % GRID_AXES)
        cell_indices = (self._compute_cells(digits) * strides).sum(dim=2) % CELL_COUNT
        cell_vectors = functional.embedding(cell_indices, self.cells)
        centred_digits = ((digits + 0.5) / self.bases * 4 - 2).flatten(2)  # in (-2, 2): variance near 1
        hidden = self.decoder(torch.cat([centred_digits, CELL_GAIN * cell_vectors], dim=2))
        outputs = [self.own_head(hidden).flatten(1)]
        if self.shared_head is not None:
            outputs.append(self.shared_head(hidden.sum(dim=1)))
        return torch.cat(outputs, dim=1).index_select(1, self.output_order)

    def _compute_agreement(self, digits: Tensor, codes: Tensor) -> Tensor:
        """Return the fraction of columns that a row's first block shares with its neighbours in the batch.

        Row j is a neighbour of row i with the weight exp(−|y_i − y_j|² / 2r²), normalised over j ≠ i, where r
        is NEIGHBOURHOOD_RADIUS. The term |y_i|² cancels in the normalisation.
        """
        blocks = codes.long()[:, self.block_columns[0]]
        one_hot = digits.new_zeros(len(blocks), self.block_one_hot.width)
        one_hot.scatter_(1, blocks + self.block_one_hot.starts, 1.0)
        shared_counts = one_hot @ one_hot.T
        with torch.autocast(codes.device.type, enabled=False):
            coordinates = (digits * self.place_values).sum(dim=(1, 2))
            points = (coordinates / LEVEL_COUNT - 0.5) / NEIGHBOURHOOD_RADIUS
            logits = torch.addmm(-0.5 * points.square().sum(dim=1), points, points.T)
            neighbour_weights = functional.softmax(logits.fill_diagonal_(EXCLUDED_LOGIT), dim=1)
        return (neighbour_weights * shared_counts).sum() / blocks.numel()

    def encode(self, codes: Tensor) -> Tensor:
        """Return the latent coordinates (n, latent) of `codes` (n, columns): integers below LEVEL_COUNT."""
        return (self._encode_digits(codes).round() * self.place_values).sum(dim=(1, 2))

    def decode(self, latent: Tensor) -> Tensor:
        """Return an output for each one-hot entry (n, width), from the integers nearest to `latent`."""
        coordinates = latent.round().clamp(0, LEVEL_COUNT - 1)[:, None, None]
        return self._decode_digits(coordinates // self.place_values % self.bases)

    def compute_reconstruction_loss(self, outputs: Tensor, codes: Tensor) -> Tensor:
        """Return Eq. 9 with the cross entropy."""
        return self.one_hot.compute_cross_entropy(outputs, codes)

    def loss(self, codes: Tensor) -> Tensor:
        """Return the reconstruction loss, less the neighbours' agreement until the cells are assigned."""
        self.to_digits.train(self.training and len(codes) > 1)  # one row has no batch statistics
        digits = self._encode_digits(codes)
        loss = self.compute_reconstruction_loss(self._decode_digits(digits), codes)
        if digits.requires_grad:
            return loss - AGREEMENT_WEIGHT * self._compute_agreement(digits, codes)
        return loss
