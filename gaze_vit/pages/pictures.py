"""Colours, and images and figures as `data:` addresses for a page."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from PIL import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness. The palest come last.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#f0e442")
HEAT_COLOURS = "viridis"


def image_uri(image: Image.Image, max_side_px: int = 1200, max_bytes: int = 80_000) -> str:
    """The image as WebP without metadata, shrunk until its longer side and the address's length fit the limits."""
    scale = min(1.0, max_side_px / max(image.size))
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    while True:
        size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
        file = io.BytesIO()
        image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2).save(file, "WEBP", quality=75, method=1)
        uri = _uri("image/webp", file)
        if len(uri) <= max_bytes or size == (1, 1):
            return uri
        scale *= 0.95 * (max_bytes / len(uri)) ** 0.5


def exact_uri(cells: Image.Image) -> str:
    """The image without loss, for one whose pixels are whole patches."""
    file = io.BytesIO()
    cells.save(file, "PNG")
    return _uri("image/png", file)


@contextmanager
def figure_style() -> Iterator[None]:
    """Build and save figures inside this block: they get the pages' look, and `$` in a label stays text."""
    import matplotlib.style
    from matplotlib.rcsetup import cycler

    settings = {
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "figure.constrained_layout.use": True,
        "image.cmap": HEAT_COLOURS,
        "legend.frameon": False,
        "pdf.fonttype": 42,  # Journals ask for embedded TrueType.
        "svg.fonttype": "none",
        "svg.hashsalt": "gaze-vit",
        "text.parse_math": False,
    }
    with matplotlib.style.context(["default", settings]):
        yield


def figure_uri(figure: "Figure") -> str:
    """The figure as SVG. The same figure gives the same address."""
    file = io.BytesIO()
    with figure_style():
        figure.savefig(file, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return _uri("image/svg+xml", file)


def _uri(media_type: str, file: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.getbuffer()).decode()}"
