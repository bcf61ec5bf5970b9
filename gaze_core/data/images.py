"""Decoding an image file. The content decides the format, not the file name."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    ImageFile,
    ImageOps,
    Jpeg2KImagePlugin,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from gaze_core.data.pixels import Decoded, check_size, page_index
from gaze_core.errors import GazeError

_DICOM_SUFFIXES = frozenset({".dcm", ".dicom"})
IMAGE_SUFFIXES = _DICOM_SUFFIXES | frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".jp2", ".pgm", ".ppm", ".pdf"}
)

# Naming the classes bypasses `Image.open`, whose size limit is a global that any library may change.
_RASTER_FORMATS: dict[tuple[bytes, ...], type[ImageFile.ImageFile]] = {
    (b"\x89PNG",): PngImagePlugin.PngImageFile,
    (b"\xff\xd8\xff",): JpegImagePlugin.JpegImageFile,
    (b"II", b"MM"): TiffImagePlugin.TiffImageFile,
    (b"BM",): BmpImagePlugin.BmpImageFile,
    (b"GIF8",): GifImagePlugin.GifImageFile,
    (b"RIFF",): WebPImagePlugin.WebPImageFile,
    (b"\x00\x00\x00\x0cjP", b"\xff\x4f\xff\x51"): Jpeg2KImagePlugin.Jpeg2KImageFile,
    (b"P2", b"P3", b"P5", b"P6"): PpmImagePlugin.PpmImageFile,
}
_UNMISTAKABLE = (b"\x89PNG", b"\xff\xd8\xff", b"II*\x00", b"MM\x00*", b"%PDF-")
_DEEP_MODES = {"I;16": "16 bits", "I": "32 bits", "F": "floats"}

Source: TypeAlias = Path | pa.Buffer | Image.Image
"""An image's file, that file's bytes, or the image itself."""


class _WholeFile(io.BufferedReader):
    """A file that fails when a decoder runs past its end, even if Pillow was told to accept truncated images."""

    decoding = False

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if self.decoding and not data and not self.peek(1):
            raise EOFError("the file is truncated")
        return data


def decode(source: Source, page: int | None = None, plain: bool = False) -> Decoded:
    """The picture, fully loaded: upright, and on white where it is transparent. `plain` is for `open_dicom`."""
    if isinstance(source, Image.Image):
        return _decoded(ImageOps.exif_transpose(source))
    with _reading(source) as (file, kind):
        if kind == "dicom":
            return _dicom().open_dicom(file, page, plain)
        if kind == "pdf":
            return _decoded(_pdf().render_pdf(file.read(), page))
        image = _raster_header(file, page)
        file.decoding = image.format != "JPEG2000"  # Its decoder reads to the end, and reports a short file itself.
        image.load()
        file.decoding = False
        ImageOps.exif_transpose(image, in_place=True)
        return _decoded(image)


def image_size(source: Source | str, page: int | None = None) -> tuple[int, int]:
    """The (width, height) that `decode` gives, from the file's header."""
    if isinstance(source, Image.Image):
        return source.size
    with _reading(source) as (file, kind):
        if kind == "dicom":
            return _dicom().dicom_size(file, page)
        if kind == "pdf":
            return _pdf().pdf_size(file.read(), page)
        image = _raster_header(file, page)
        if image.format == "TIFF":  # Pillow reports a TIFF's size already upright.
            return image.size
        # The PNG class's own `getexif` decodes every pixel, in case the tag stands behind them.
        exif = image.getexif() if image.format == "PNG" and _has_late_exif(file) else Image.Image.getexif(image)
        sideways = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if sideways else image.size


def pixel_kind(source: Source, page: int | None = None) -> str:
    """From the header: a name for values that come with no scale, `WINDOWED` for another DICOM, or else nothing."""
    if isinstance(source, Image.Image):
        return _DEEP_MODES.get(source.mode[:4], "")
    with _reading(source) as (file, kind):
        if kind == "raster":
            return pixel_kind(_raster_header(file, page))
        return _dicom().dicom_kind(file) if kind == "dicom" else ""


def patient_in_header(source: Source) -> str:
    """A DICOM's patient id. It is empty for any other file."""
    if isinstance(source, Image.Image):
        return ""
    with _reading(source) as (file, kind):
        return _dicom().dicom_patient(file) if kind == "dicom" else ""


def is_image(path: Path) -> bool:
    """By its suffix or, as the files of a DICOM disc have none, by how it begins."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    if path.name.upper() == "DICOMDIR" or not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        head = file.read(132)
    return _is_dicom(head) or (not path.suffix[1:].isalpha() and head.startswith(_UNMISTAKABLE))


def _is_dicom(head: bytes) -> bool:
    """An old one has no preamble, and begins with a tag of group 8."""
    return head[128:] == b"DICM" or re.match(b"\x08\x00[\x00\x05\x08\x16]\x00", head) is not None


def _dicom() -> Any:
    from gaze_core.data import dicom

    return dicom


def _pdf() -> Any:
    from gaze_core.data import pdf

    return pdf


@contextmanager
def _reading(source: Path | pa.Buffer | str) -> Iterator[tuple[_WholeFile, str]]:
    """Yield the open file and its kind, and turn whatever a decoder raises into a message that names the file."""
    name = "An image" if isinstance(source, pa.Buffer) else str(source)
    try:
        raw: Any = io.BytesIO(source) if isinstance(source, pa.Buffer) else io.FileIO(source)
        with _WholeFile(raw) as file:
            head = file.read(132)
            file.seek(0)
            is_raster = any(map(head.startswith, _RASTER_FORMATS))
            if _is_dicom(head):
                yield file, "dicom"
            elif b"%PDF-" in head:
                yield file, "pdf"
            else:
                yield file, "dicom" if Path(name).suffix.lower() in _DICOM_SUFFIXES and not is_raster else "raster"
    except GazeError as error:
        raise GazeError(f"{name} {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise GazeError(f"{name} cannot be opened ({error.strerror}). Check the path and its permissions.") from None
    except MemoryError:
        raise GazeError(f"{name} does not fit in the memory that is left. Free some, or shrink the image.") from None
    except ImportError:
        raise
    except Exception as error:  # Decoders raise a dozen unrelated types, and none of them tells the cause.
        said = " ".join(re.sub(r"<[^>]* at 0x\w+>", "", str(error)).split())
        raise GazeError(
            f"{name} cannot be decoded ({said}). If a viewer shows it whole, save it from there as a PNG. If not, it "
            "is damaged or incomplete: copy or export it again."
        ) from error


def _raster_header(file: _WholeFile, page: int | None) -> ImageFile.ImageFile:
    head = file.peek(16)
    image_class = next((one for magic, one in _RASTER_FORMATS.items() if head.startswith(magic)), None)
    if image_class is None:
        what = "is not an image in a known format" if head else "is empty"
        raise GazeError(f"{what}. Export it again as PNG, JPEG, TIFF, PDF or DICOM.")
    image = image_class(file)
    if getattr(image, "is_animated", False):
        pages = [number for number in range(getattr(image, "n_frames", 1)) if not _is_thumbnail(image, number)]
        image.seek(pages[page_index(page, len(pages))])
    check_size(*image.size)
    return image


def _is_thumbnail(image: ImageFile.ImageFile, page: int) -> bool:
    if not (page and isinstance(image, TiffImagePlugin.TiffImageFile)):
        return False
    image.seek(page)
    return bool(image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1)


def _has_late_exif(file: _WholeFile) -> bool:
    """Whether a PNG has metadata behind its pixels, found by stepping over the chunks."""
    file.seek(8)
    past_pixels = False
    while len(chunk := file.read(8)) == 8:
        if past_pixels and chunk[4:] in (b"eXIf", b"iTXt", b"zTXt"):
            return True
        past_pixels |= chunk[4:] == b"IDAT"
        file.seek(int.from_bytes(chunk[:4]) + 4, io.SEEK_CUR)
    return False


def _decoded(image: Image.Image) -> Decoded:
    if not pixel_kind(image):
        return Decoded(_to_rgb(image), image.size)
    white_is_zero = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
    return Decoded(np.nan_to_num(np.asarray(image), posinf=0, neginf=0), image.size, white_is_zero)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        paper = Image.new("RGB", image.size, "white")
        paper.paste(layer, mask=layer)
        return paper
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        profile = io.BytesIO(image.info["icc_profile"])
        return ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    if image.mode != "RGB":
        return image.convert("RGB")
    return image._new(image.im)  # The same pixels, no longer tied to the closed file.
