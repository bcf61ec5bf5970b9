"""Showing a DICOM file: one frame of pixels, or an encapsulated PDF report."""

from typing import BinaryIO

import numpy as np
import pydicom
from PIL import Image
from pydicom import pixels
from scipy.special import expit

from gaze_core.data.pdf import pdf_size, render_pdf
from gaze_core.data.pixels import check_size, stretch
from gaze_core.errors import GazeError


def open_dicom(file: BinaryIO) -> Image.Image:
    """The picture in RGB. Grey pixels pass the modality LUT, then the first window, then MONOCHROME1's inversion."""
    header = _header(file)
    if report := _report(header):
        return render_pdf(report)
    file.seek(0)
    dataset = pydicom.dcmread(file, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    syntax = dataset.file_meta.TransferSyntaxUID
    if not pixels.get_decoder(syntax).is_available:
        raise GazeError(f"is compressed as {syntax.name}. Run `pip install python-gdcm`, or export it uncompressed.")
    values = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(values, dataset)[..., :3]
        shown = stretch(colours, 0, 255 if colours.max() <= 255 else 65535)
    elif values.ndim == 3:
        shown = stretch(values, 0, 2**dataset.BitsStored - 1)
    else:
        grey = _windowed(pixels.apply_modality_lut(values, dataset), dataset)
        shown = 255 - grey if dataset.PhotometricInterpretation == "MONOCHROME1" else grey
    return Image.fromarray(shown).convert("RGB")


def dicom_size(file: BinaryIO) -> tuple[int, int]:
    """The (width, height) of `open_dicom(file)`."""
    header = _header(file)
    report = _report(header)
    return pdf_size(report) if report else (header.Columns, header.Rows)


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


def _windowed(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    """Grey levels 0 to 255, by the formulas of DICOM PS3.3 C.11.2."""
    if dataset.get("VOILUTSequence"):
        bits = dataset.VOILUTSequence[0].LUTDescriptor[2]
        return stretch(pixels.apply_voi(values.astype(np.int32), dataset), 0, 2**bits - 1)
    if dataset.get("WindowWidth") and dataset.get("WindowCenter") is not None:
        centre, width = float(np.ravel(dataset.WindowCenter)[0]), float(np.ravel(dataset.WindowWidth)[0])
        function = dataset.get("VOILUTFunction")
        if function == "SIGMOID":
            return stretch(expit(4 * (values - centre) / width), 0, 1)
        return stretch(values, centre - width / 2, centre + width / 2 - (function != "LINEAR_EXACT"))
    if values.dtype == np.uint8 and dataset.BitsStored == 8:
        return values
    return stretch(values, float(values.min()), float(values.max()))
