"""The plot style, and the encoding of figures as small, reproducible files."""

import io
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import Collection, QuadMesh
from matplotlib.figure import Figure
from PIL import Image

MAX_VECTOR_MARKERS = 1000  # a larger collection is rasterised in the PDF, which keeps the file small
JPEG_QUALITY = 85


class EncodedFigure(NamedTuple):
    """The content of a figure's two files."""

    png: bytes
    pdf: bytes


def apply_style() -> None:
    """Set Matplotlib's defaults to the project's style."""
    plt.style.use(Path(__file__).with_name("style.mplstyle"))


def encode_figure(figure: Figure) -> EncodedFigure:
    """Render `figure` without dates or version numbers, so that equal figures give equal bytes."""
    for collection in figure.findobj(Collection):
        marker_count = max(np.shape(collection.get_offsets())[0], len(collection.get_paths()))
        if isinstance(collection, QuadMesh) or marker_count > MAX_VECTOR_MARKERS:
            collection.set_rasterized(True)

    png = io.BytesIO()
    figure.savefig(png, format="png", bbox_inches="tight", metadata={"Software": None})
    figure.set_layout_engine("none")  # the PDF reuses the layout of the PNG
    pdf = io.BytesIO()
    omitted_metadata = dict.fromkeys(["CreationDate", "Creator", "Producer"])
    figure.savefig(pdf, format="pdf", bbox_inches="tight", metadata=omitted_metadata)
    return EncodedFigure(png.getvalue(), pdf.getvalue())


def encode_preview(png: bytes) -> tuple[str, bytes]:
    """Return the MIME type and content of the image for the notebook: JPEG if that halves the size."""
    jpeg = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").save(jpeg, "jpeg", quality=JPEG_QUALITY, optimize=True)
    if 2 * jpeg.tell() < len(png):
        return "image/jpeg", jpeg.getvalue()
    return "image/png", png
