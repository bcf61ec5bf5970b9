"""Showing a DICOM file: one frame of pixels, or an encapsulated PDF report."""

from typing import Any, BinaryIO

import numpy as np
import pydicom
from PIL import Image
from pydicom import encaps, pixels, uid
from scipy.special import expit

from gaze_core.data import jpeg
from gaze_core.data.pdf import pdf_size, render_pdf
from gaze_core.data.pixels import WINDOWED, Decoded, check_size, stretch
from gaze_core.errors import GazeError

_CODED = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_CODINGS = (b"\xff\xd8", b"\xff\x4f", b"\x00\x00\x00\x0cjP")
_OF_A_FRAME = ("PixelValueTransformationSequence", "FrameVOILUTSequence", "PixelMeasuresSequence")

jpeg.register()


def open_dicom(file: BinaryIO, page: int | None, plain: bool = False) -> Decoded:
    """Grey pixels pass the modality LUT, then the first window, then MONOCHROME1's inversion.

    `plain` passes over the pixels' shape, and over what an enhanced DICOM says of its frame.
    """
    header = _header(file)
    if report := _report(header):
        image = render_pdf(report, page)
        return Decoded(image, image.size)
    file.seek(0)
    dataset = pydicom.dcmread(file, force=True)
    values = _values(dataset)
    size = values.shape[1::-1] if plain else _size(_with_frame(dataset))
    inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(values, dataset)[..., :3]
        shown = stretch(colours, 0, 255 if colours.max() <= 255 else 65535)
    elif values.ndim == 3:
        shown = stretch(values, 0, 2**dataset.BitsStored - 1)
    else:
        values = pixels.apply_modality_lut(values, dataset)
        if not _has_scale(dataset):
            return Decoded(values, size, inverted, by_extremes=True)
        shown = _windowed(values, dataset)
    return Decoded(Image.fromarray(255 - shown if inverted else shown).convert("RGB"), size)


def dicom_size(file: BinaryIO, page: int | None) -> tuple[int, int]:
    """The `size` of `open_dicom(file, page)`."""
    header = _with_frame(_header(file))
    report = _report(header)
    return pdf_size(report, page) if report else _size(header)


def dicom_kind(file: BinaryIO) -> str:
    """`WINDOWED`, or a name for the values that the file gives no scale for."""
    header = _with_frame(_header(file))
    is_grey = str(header.get("PhotometricInterpretation")).startswith("MONOCHROME")
    return f"DICOM of {header.BitsStored} bits" if is_grey and not _has_scale(header) else WINDOWED


def dicom_patient(file: BinaryIO) -> str:
    header = pydicom.dcmread(file, stop_before_pixels=True, force=True, specific_tags=["PatientID"])
    return str(header.get("PatientID") or "")


def _header(file: BinaryIO) -> pydicom.Dataset:
    header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
    if "EncapsulatedDocument" in header:
        return header
    if not header.get("Rows") or not header.get("Columns"):
        raise GazeError("holds neither DICOM pixels nor a PDF report. Export the report or the picture itself.")
    if (frames := int(header.get("NumberOfFrames") or 1)) > 1:
        raise GazeError(f"is a scan volume of {frames} frames. Export the report, or the one frame that was read.")
    check_size(header.Columns, header.Rows)
    return header


def _report(header: pydicom.Dataset) -> bytes:
    return header.get("EncapsulatedDocument", b"")[: header.get("EncapsulatedDocumentLength") or None]


def _values(dataset: pydicom.Dataset) -> np.ndarray:
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    syntax, cure = dataset.file_meta.TransferSyntaxUID, "Export the PDF report, or a plain picture such as a PNG."
    is_standard = syntax in (*_CODED, *uid.UncompressedTransferSyntaxes, uid.RLELossless)
    if syntax.is_private or (syntax in _CODED and not encaps.get_frame(dataset.PixelData, 0).startswith(_CODINGS)):
        raise GazeError(f"is in its maker's own coding, which cannot be read. {cure}")
    if not (is_standard and pixels.get_decoder(syntax).is_available):
        raise GazeError(f"is compressed as {syntax.name}, which cannot be read. {cure}")
    return dataset.pixel_array


def _with_frame(dataset: pydicom.Dataset) -> pydicom.Dataset:
    """An enhanced DICOM keeps its rescaling, window and spacing in groups. Put them where a plain one has them."""
    for groups in (dataset.get(f"{whose}FunctionalGroupsSequence") for whose in ("Shared", "PerFrame")):
        for name in _OF_A_FRAME if groups else ():
            dataset.update(next(iter(groups[0].get(name) or ()), {}))
    return dataset


def _size(dataset: pydicom.Dataset) -> tuple[int, int]:
    """The coarser direction is stretched until the pixels are square."""
    spacings: Any = map(dataset.get, ("PixelSpacing", "ImagerPixelSpacing", "PixelAspectRatio"))
    tall, wide = next((pair for pair in map(np.ravel, spacings) if len(pair) == 2 and all(pair)), (1, 1))
    ratio = float(tall) / float(wide) if abs(float(tall) / float(wide) - 1) > 0.01 else 1
    size = round(dataset.Columns * max(1, 1 / ratio)), round(dataset.Rows * max(1, ratio))
    check_size(*size)
    return size


def _has_window(dataset: pydicom.Dataset) -> bool:
    return bool(dataset.get("WindowWidth")) and dataset.get("WindowCenter") is not None


def _has_scale(dataset: pydicom.Dataset) -> bool:
    is_rescaled = dataset.get("ModalityLUTSequence") or "RescaleSlope" in dataset
    is_bytes = (dataset.BitsAllocated, dataset.BitsStored, dataset.PixelRepresentation) == (8, 8, 0)
    return bool(dataset.get("VOILUTSequence") or _has_window(dataset) or (is_bytes and not is_rescaled))


def _windowed(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    """Grey levels 0 to 255, by the formulas of DICOM PS3.3 C.11.2."""
    if dataset.get("VOILUTSequence"):
        bits = dataset.VOILUTSequence[0].LUTDescriptor[2]
        return stretch(pixels.apply_voi(values.astype(np.int32), dataset), 0, 2**bits - 1)
    if not _has_window(dataset):
        return values
    centre, width = float(np.ravel(dataset.WindowCenter)[0]), float(np.ravel(dataset.WindowWidth)[0])
    function = dataset.get("VOILUTFunction")
    if function == "SIGMOID":
        return stretch(expit(4 * (values - centre) / width), 0, 1)
    return stretch(values, centre - width / 2, centre + width / 2 - (function != "LINEAR_EXACT"))
