"""A pydicom plugin for the JPEG codings that Pillow lacks: lossless, JPEG-LS and 12-bit."""

from typing import Any

from pydicom import pixels, uid

SYNTAXES = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEGLSTransferSyntaxes)


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


def decode_frame(frame: bytes, runner: Any) -> bytes:
    """The samples as they were stored, pixel by pixel. pydicom converts their colours."""
    import imagecodecs

    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(frame)
    else:
        stored = "RGB" if runner.samples_per_pixel == 3 else None  # The same space in and out: no conversion.
        values = imagecodecs.jpeg8_decode(frame, colorspace=stored, outcolorspace=stored)
    runner.set_options(planar_configuration=0, bits_allocated=8 * values.itemsize)
    return values.tobytes()


def register() -> None:
    for syntax in SYNTAXES:
        pixels.get_decoder(syntax).add_plugin("imagecodecs", (__name__, "decode_frame"))
