import io
import pickle
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image, ImageFile, ImageOps
from pydicom.encaps import encapsulate

from gaze_core.data.images import IMAGE_SUFFIXES, image_size
from gaze_core.data.pixels import MAX_PIXELS
from gaze_core.data.views import View, open_image
from gaze_core.errors import GazeError

RAMP = np.tile(np.linspace(0, 255, 16).round().astype(np.uint8), (6, 1))
NOISE = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)


def shown(path):
    image = open_image(path)
    assert image.mode == "RGB"
    assert image.size == image_size(path)
    return np.asarray(image).astype(int)


def save_dicom(path, values=None, photometric="MONOCHROME2", bits=12, **tags):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, "1.2.3"
    if values is not None:
        dataset.set_pixel_data(values, photometric, bits)
    for name, value in tags.items():
        setattr(dataset, name, value)
    dataset.save_as(path, enforce_file_format=True)
    return path


def pdf_bytes(pages=1, size=(144, 72)):
    page = Image.new("RGB", size, "white")
    page.paste("red", (0, 0, size[0] // 2, size[1] // 2))
    buffer = io.BytesIO()
    page.save(buffer, "PDF", save_all=True, append_images=[page] * (pages - 1))
    return buffer.getvalue()


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


@pytest.mark.parametrize("name", ["a.png", "a.PNG", "a.tif", "a.TIFF", "a.bmp", "a.webp", "a.jp2", "a.ppm"])
def test_lossless_formats_keep_every_pixel(tmp_path, name):
    Image.fromarray(NOISE).save(tmp_path / name, lossless=True)
    assert (tmp_path / name).suffix.lower() in IMAGE_SUFFIXES
    assert (shown(tmp_path / name) == NOISE).all()
    assert (np.asarray(pickle.loads(pickle.dumps(open_image(tmp_path / name)))) == NOISE).all()


def test_content_decides_the_format(tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "a.jpg", "PNG")
    assert (shown(tmp_path / "a.jpg") == NOISE).all()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.png", RAMP.astype(np.uint16) * 257),
        ("a.png", (RAMP / 255 * 4095).round().astype(np.uint16)),
        ("a.tif", (RAMP.astype(np.uint16) * 257).astype(">u2")),
        ("a.tif", (RAMP / 255).astype(np.float32)),
        ("a.tif", RAMP.astype(np.int32) * 10 - 1000),
    ],
)
def test_deep_pixels_are_scaled_not_clipped(tmp_path, name, values):
    Image.fromarray(values).save(tmp_path / name)
    assert (shown(tmp_path / name) == RAMP[..., None]).all()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_orientation_is_applied_once(tmp_path, name, orientation):
    picture = Image.fromarray(np.kron(NOISE[:2, :3], np.ones((16, 16, 1), np.uint8)))
    exif = picture.getexif()
    exif[0x0112] = orientation
    picture.save(tmp_path / name, exif=exif, lossless=True, **({"subsampling": 0} if name == "a.jpg" else {}))
    assert np.abs(shown(tmp_path / name) - np.asarray(ImageOps.exif_transpose(picture))).max() < 6
    opened = open_image(tmp_path / name)
    assert ImageOps.exif_transpose(opened).tobytes() == opened.tobytes()


def test_orientation_stored_behind_the_pixels(tmp_path):
    path, exif = tmp_path / "a.png", Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(NOISE).save(path)
    data = path.read_bytes()
    path.write_bytes(data[:-12] + png_chunk(b"eXIf", exif.tobytes()[6:]) + data[-12:])
    assert (shown(path) == np.rot90(NOISE, -1)).all()


def test_transparency_palette_and_cmyk(tmp_path):
    Image.new("RGBA", (2, 2), (0, 0, 0, 51)).save(tmp_path / "rgba.png")
    Image.new("LA", (2, 2), (0, 0)).save(tmp_path / "la.png")
    palette = Image.new("P", (2, 1))
    palette.putpalette([9, 9, 9, 200, 10, 20])
    palette.putpixel((1, 0), 1)
    palette.save(tmp_path / "p.png", transparency=0)
    palette.save(tmp_path / "p.gif")
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(tmp_path / "cmyk.jpg")
    assert (shown(tmp_path / "rgba.png") == 204).all()
    assert (shown(tmp_path / "la.png") == 255).all()
    assert shown(tmp_path / "p.png").tolist() == [[[255, 255, 255], [200, 10, 20]]]
    assert shown(tmp_path / "p.gif").tolist() == [[[9, 9, 9], [200, 10, 20]]]
    assert np.abs(shown(tmp_path / "cmyk.jpg") - [255, 0, 0]).max() < 4


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.png", "a.pdf"])
@pytest.mark.parametrize("function", [open_image, image_size])
def test_several_pages_are_refused(tmp_path, name, function):
    Image.fromarray(NOISE).save(tmp_path / name, save_all=True, append_images=[Image.fromarray(255 - NOISE)])
    with pytest.raises(GazeError, match=rf"{name} holds .*pages"):
        function(tmp_path / name)


def test_a_thumbnail_is_not_a_page(tmp_path):
    thumbnail = Image.new("RGB", (4, 4))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    Image.fromarray(NOISE).save(tmp_path / "a.tif", save_all=True, append_images=[thumbnail])
    assert (shown(tmp_path / "a.tif") == NOISE).all()


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.pdf", "a.dcm"])
def test_truncated_files_are_refused_whatever_pillow_was_told(tmp_path, monkeypatch, name, lenient):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    path = tmp_path / name
    save_dicom(path, NOISE, "RGB", 8) if name == "a.dcm" else Image.fromarray(NOISE).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(GazeError, match=f"{name} .*is damaged"):
        open_image(path)


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot be opened"), (b"", "is empty"), (b"hello", "not an")])
def test_other_files_are_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(GazeError, match=f"a.png .*{cause}"):
        open_image(tmp_path / "a.png")


@pytest.mark.parametrize("pillow_limit", [None, 10])
def test_the_size_limit_is_ours_and_comes_from_the_header(tmp_path, monkeypatch, pillow_limit):
    Image.fromarray(NOISE).save(tmp_path / "small.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillow_limit)
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b""))
    with pytest.raises(GazeError, match=r"huge\.png has 50000x50000 pixels"):
        open_image(tmp_path / "huge.png")
    assert (shown(tmp_path / "small.png") == NOISE).all()
    assert MAX_PIXELS > 5 * 5375 * 2680


def test_pdf_reports_render_alike_alone_in_dicom_and_in_threads(tmp_path):
    report = pdf_bytes()
    (tmp_path / "a.pdf").write_bytes(report)
    save_dicom(tmp_path / "a.dcm", EncapsulatedDocument=report + b"\0\0", EncapsulatedDocumentLength=len(report))
    page = shown(tmp_path / "a.pdf")
    assert page.shape == (200, 400, 3)
    assert np.abs(page[20, 20] - [255, 0, 0]).max() < 8 and page[180, 380].min() > 247
    with ThreadPoolExecutor(4) as pool:
        assert all((other == page).all() for other in pool.map(shown, [tmp_path / "a.dcm", tmp_path / "a.pdf"] * 8))


def test_a_poster_sized_pdf_is_rendered_smaller(tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf_bytes(size=(12000, 20)))
    assert shown(tmp_path / "a.pdf").shape == (10, 6000, 3)


@pytest.mark.parametrize("photometric", ["MONOCHROME2", "MONOCHROME1"])
@pytest.mark.parametrize(
    ("tags", "grey"),
    [
        ({}, [0, 64, 128, 255]),
        ({"WindowCenter": [1500.5, 9], "WindowWidth": [1001, 9]}, [0, 0, 255, 255]),
        ({"RescaleSlope": 1, "RescaleIntercept": -1000, "WindowCenter": 0, "WindowWidth": 4000}, [64, 128, 191, 255]),
        ({"WindowCenter": 2000, "WindowWidth": 4000, "VOILUTFunction": "SIGMOID"}, [30, 69, 128, 225]),
    ],
)
def test_dicom_windows_then_inverts(tmp_path, photometric, tags, grey):
    path = save_dicom(tmp_path / "a.dcm", np.array([[0, 1000, 2000, 4000]] * 2, np.uint16), photometric, **tags)
    expected = 255 - np.array(grey) if photometric == "MONOCHROME1" else np.array(grey)
    assert np.abs(shown(path)[0, :, 0] - expected).max() <= 1


def test_dicom_colour_without_a_suffix(tmp_path):
    assert (shown(save_dicom(tmp_path / "IM0001", NOISE, "RGB", 8)) == NOISE).all()


def test_dicom_volumes_and_files_without_a_picture_are_refused(tmp_path):
    with pytest.raises(GazeError, match=r"a\.dcm is a scan volume of 5 frames"):
        open_image(save_dicom(tmp_path / "a.dcm", np.zeros((5, 4, 4), np.uint16)))
    with pytest.raises(GazeError, match=r"b\.dcm holds neither"):
        open_image(save_dicom(tmp_path / "b.dcm"))


def coded_dicom(path, values, frame, syntax, bits):
    dataset = pydicom.dcmread(save_dicom(path, values, "RGB" if values.ndim == 3 else "MONOCHROME2", bits))
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = encapsulate([bytes(frame)]), syntax
    dataset["PixelData"].VR = "OB"
    dataset.save_as(path)
    return path


DEEP = RAMP.astype(np.uint16) * 16
AS_RGB = {"colorspace": "RGB", "outcolorspace": "RGB"}


@pytest.mark.parametrize(
    ("values", "bits", "encode", "syntax"),
    [
        (DEEP, 12, partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12), pydicom.uid.JPEGExtended12Bit),
        (DEEP, 12, partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12), pydicom.uid.JPEGLosslessSV1),
        (NOISE, 8, partial(imagecodecs.jpeg8_encode, lossless=True, **AS_RGB), pydicom.uid.JPEGLosslessSV1),
        (DEEP, 12, imagecodecs.jpegls_encode, pydicom.uid.JPEGLSLossless),
        (NOISE, 8, imagecodecs.jpegls_encode, pydicom.uid.JPEGLSLossless),
    ],
)
def test_compressed_dicom_shows_as_uncompressed(tmp_path, values, bits, encode, syntax):
    expected = NOISE if values is NOISE else RAMP[..., None]
    assert np.abs(shown(coded_dicom(tmp_path / "a.dcm", values, encode(values), syntax, bits)) - expected).max() <= 1


def test_a_makers_own_coding_is_not_called_damaged(tmp_path):
    path = coded_dicom(tmp_path / "a.dcm", RAMP, NOISE.tobytes(), pydicom.uid.JPEG2000Lossless, 8)
    with pytest.raises(GazeError, match=r"maker's own coding, which cannot be read. Export the PDF report"):
        open_image(path)


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return [dataset]


def test_an_enhanced_dicom_has_its_window_and_spacing_in_groups(tmp_path):
    shared = item(
        PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1000),
        PixelMeasuresSequence=item(PixelSpacing=[0.3, 0.1]),
    )
    own = item(FrameVOILUTSequence=item(WindowCenter=0, WindowWidth=4000))
    groups = {"SharedFunctionalGroupsSequence": shared, "PerFrameFunctionalGroupsSequence": own}
    found = shown(save_dicom(tmp_path / "a.dcm", np.array([[0, 1000, 2000, 4000]] * 2, np.uint16), **groups))
    assert found.shape == (6, 4, 3) and np.abs(found[0, :, 0] - [64, 128, 191, 255]).max() <= 1


def test_hidden_pixels_stay_out_where_pixels_are_made_square(tmp_path):
    paths = [tmp_path / "a.dcm", tmp_path / "b.dcm"]
    for path, secret in zip(paths, (0, 4095), strict=True):
        save_dicom(path, np.vstack([DEEP[:3] * 0 + secret, DEEP[3:] // 2]), PixelAspectRatio=[3, 1])
    first, second = (View(hidden=((0, 0, 1, 0.5),)).open(path) for path in paths)
    assert first.size == (16, 18) and first.tobytes() == second.tobytes()


@pytest.mark.parametrize("name", ["a.tif", "a.pdf"])
def test_one_page_of_a_longer_file_is_read(tmp_path, name):
    Image.new("RGB", (9, 9), "red").save(tmp_path / name, save_all=True, append_images=[Image.new("RGB", (18, 9))])
    page = View(page=2).open(tmp_path / name)
    assert page.size == image_size(tmp_path / name, 2) and page.width == 2 * page.height and not page.getbbox()
    with pytest.raises(GazeError, match="has no page 3"):
        View(page=3).open(tmp_path / name)
