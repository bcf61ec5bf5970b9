"""Opening an image file as a viewer shows it. The content decides the format, not the file name."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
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

from gaze_core.data.pixels import check_size, to_8_bits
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


class _WholeFile(io.BufferedReader):
    """A file that fails when a decoder runs past its end, even if Pillow was told to accept truncated images."""

    decoding = False

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if self.decoding and not data and not self.peek(1):
            raise EOFError("the file is truncated")
        return data


def open_image(path: str | Path) -> Image.Image:
    """The image in RGB, fully loaded: upright, on white where it is transparent, and scaled to 8 bits."""
    with _reading(Path(path)) as (file, kind):
        if kind == "dicom":
            from gaze_core.data.dicom import open_dicom

            return open_dicom(file)
        if kind == "pdf":
            from gaze_core.data.pdf import render_pdf

            return render_pdf(file.read())
        image = _raster_header(file)
        file.decoding = image.format != "JPEG2000"  # Its decoder reads to the end, and reports a short file itself.
        image.load()
        file.decoding = False
        ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image)


def image_size(path: str | Path) -> tuple[int, int]:
    """The (width, height) of `open_image(path)`, from the file's header."""
    with _reading(Path(path)) as (file, kind):
        if kind == "dicom":
            from gaze_core.data.dicom import dicom_size

            return dicom_size(file)
        if kind == "pdf":
            from gaze_core.data.pdf import pdf_size

            return pdf_size(file.read())
        image = _raster_header(file)
        if image.format == "TIFF":  # Pillow reports a TIFF's size already upright.
            return image.size
        # The PNG class's own `getexif` decodes every pixel, in case the tag stands behind them.
        exif = image.getexif() if image.format == "PNG" and _has_late_exif(file) else Image.Image.getexif(image)
        sideways = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if sideways else image.size


@contextmanager
def _reading(path: Path) -> Iterator[tuple[_WholeFile, str]]:
    """Yield the open file and its kind, and turn whatever a decoder raises into a message that names the file."""
    try:
        with _WholeFile(io.FileIO(path)) as file:
            head = file.read(132)
            file.seek(0)
            if head[128:] == b"DICM":
                yield file, "dicom"
            elif b"%PDF-" in head:
                yield file, "pdf"
            elif path.suffix.lower() in _DICOM_SUFFIXES and not any(map(head.startswith, _RASTER_FORMATS)):
                yield file, "dicom"
            else:
                yield file, "raster"
    except GazeError as error:
        raise GazeError(f"{path} {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise GazeError(f"{path} cannot be opened ({error.strerror}). Check the path and its permissions.") from None
    except MemoryError:
        raise GazeError(f"{path} does not fit in the memory that is left. Free some, or shrink the image.") from None
    except ImportError:
        raise
    except Exception as error:  # Decoders raise a dozen unrelated types for a damaged file.
        raise GazeError(f"{path} is damaged or incomplete ({error}). Copy or export it again.") from error


def _raster_header(file: _WholeFile) -> ImageFile.ImageFile:
    head = file.peek(16)
    for magic, image_class in _RASTER_FORMATS.items():
        if head.startswith(magic):
            image = image_class(file)
            check_size(*image.size)
            if _has_more_pages(image):
                raise GazeError("holds several pages or frames. Save the one that was read as a file of its own.")
            return image
    what = "is not an image in a known format" if head else "is empty"
    raise GazeError(f"{what}. Export it again as PNG, JPEG, TIFF, PDF or DICOM.")


def _has_more_pages(image: ImageFile.ImageFile) -> bool:
    if not getattr(image, "is_animated", False):
        return False
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return True
    for page in range(1, image.n_frames):
        image.seek(page)
        if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1:  # Bit 0 marks a thumbnail.
            return True
    image.seek(0)
    return False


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


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        grey = to_8_bits(np.asarray(image))
        white_is_zero = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
        return Image.fromarray(255 - grey if white_is_zero else grey).convert("RGB")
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
