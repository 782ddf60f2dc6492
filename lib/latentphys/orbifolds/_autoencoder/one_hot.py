"""One-hot vectors of categorical columns, and the operations on them that both networks share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

UNSEEN = -1  # the code of a value that did not occur in training


class OneHot(nn.Module):
    """The layout of categorical columns in one vector, in which column i has `category_counts[i]` entries.

    A row of a table is represented by its *codes*: for each column, the index of its value among that
    column's categories.
    """

    starts: Tensor  # (columns,) the first entry of each column
    entry_columns: Tensor  # (width,) the column to which each entry belongs
    entry_codes: Tensor  # (width,) the code that each entry stands for
    padded_entries: Tensor  # (columns, largest count) the entries of each column
    is_padding: Tensor  # (columns, largest count) where `padded_entries` exceeds the column

    def __init__(self, category_counts: Sequence[int]) -> None:
        super().__init__()
        self.width = sum(category_counts)
        counts = torch.tensor(category_counts)
        starts = counts.cumsum(0) - counts
        entry_columns = torch.repeat_interleave(counts)
        codes = torch.arange(max(category_counts))
        buffers = {
            "starts": starts,
            "entry_columns": entry_columns,
            "entry_codes": torch.arange(self.width) - starts[entry_columns],
            "padded_entries": (starts[:, None] + codes).clamp(max=self.width - 1),
            "is_padding": codes >= counts[:, None],
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def expand_codes(self, codes: Tensor, dtype: torch.dtype) -> Tensor:
        """Return the dense one-hot rows (n, width) of `codes` (n, columns). UNSEEN selects no entry."""
        return (codes.index_select(1, self.entry_columns) == self.entry_codes).to(dtype)

    def multiply_codes(self, codes: Tensor, weight: Tensor) -> Tensor:
        """Return the product of the one-hot rows of `codes` with `weight` (width, m)."""
        # Training rows hold no UNSEEN, and the gradient is faster without the mask.
        mask = None if torch.is_grad_enabled() else (codes != UNSEEN).to(weight.dtype)
        entries = codes.clamp(min=0) + self.starts
        return functional.embedding_bag(entries, weight, mode="sum", per_sample_weights=mask)

    def split_outputs(self, outputs: Tensor) -> Tensor:
        """Return `outputs` (n, width) with shape (n, columns, largest count), padded with -inf."""
        padded = outputs.index_select(1, self.padded_entries.ravel())
        return torch.unflatten(padded, 1, self.padded_entries.shape).masked_fill(self.is_padding, -torch.inf)

    def predict_codes(self, outputs: Tensor) -> Tensor:
        """Return the code (n, columns) of each column's largest output."""
        return self.split_outputs(outputs).argmax(dim=2)

    def compute_cross_entropy(self, outputs: Tensor, codes: Tensor) -> Tensor:
        """Return the mean cross entropy over rows and columns, without the cells that are UNSEEN."""
        logits = self.split_outputs(outputs).flatten(0, 1)
        return functional.cross_entropy(logits, codes.long().ravel(), ignore_index=UNSEEN)
