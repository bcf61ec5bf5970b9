"""Rendering a page of a PDF report."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import pypdfium2 as pdfium
from PIL import Image

from gaze_core.data.pixels import page_index
from gaze_core.errors import GazeError

DPI = 200
LONGEST_SIDE_PX = 6000
_PDFIUM = threading.Lock()  # The library is not thread-safe, even across documents.


def render_pdf(data: bytes, number: int | None) -> Image.Image:
    """The page in RGB on white, with its annotations and filled-in form fields."""
    with _page(data, number) as (page, scale), closing(page.render(scale=scale)) as bitmap:
        return bitmap.to_pil().convert("RGB")


def pdf_size(data: bytes, number: int | None) -> tuple[int, int]:
    """The (width, height) of `render_pdf(data, number)`."""
    with _page(data, number) as (page, scale):
        width, height = page.get_size()
        return math.ceil(width * scale), math.ceil(height * scale)


@contextmanager
def _page(data: bytes, number: int | None) -> Iterator[tuple[pdfium.PdfPage, float]]:
    """Yield the page and its pixels per point."""
    with _PDFIUM:
        try:
            document = pdfium.PdfDocument(data)
        except pdfium.PdfiumError as error:
            if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
                raise GazeError("is protected by a password. Save a copy without one.") from None
            raise
        with closing(document):
            document.init_forms()
            with closing(document[page_index(number, len(document))]) as page:
                yield page, min(DPI / 72, LONGEST_SIDE_PX / max(page.get_size()))
