import base64
import io

import jinja2
import numpy as np
import pytest
from browser import open_page
from matplotlib.figure import Figure
from PIL import Image

from gaze_vit.pages import figure_style, figure_uri, image_uri, write_page


def render(folder, content, script="", **context):
    template = folder / "template.html"
    blocks = {"content": content, "script": script}
    template.write_text(
        '{% extends "base.html" %}' + "".join(f"{{% block {k} %}}{v}{{% endblock %}}" for k, v in blocks.items())
    )
    defaults = {"title": "A page", "holds_images": False, "holds_ids": False, "synthetic": False}
    return write_page(folder / "out" / "report.html", template, **defaults | context)


def content_of(uri):
    return base64.b64decode(uri.partition(",")[2])


def line_figure(label):
    with figure_style():
        figure = Figure(figsize=(4, 2))
        figure.subplots().set(title=label)
    return figure


@pytest.mark.parametrize(
    ("flags", "present", "absent"),
    [
        ({}, [], ["This file holds", "Synthetic data"]),
        ({"holds_images": True}, ["patient images"], ["identifiers"]),
        ({"holds_ids": True}, ["identifiers"], ["patient images"]),
        ({"holds_images": True, "holds_ids": True}, ["patient images and identifiers"], ["Synthetic data"]),
        ({"holds_images": True, "synthetic": True}, ["Synthetic data"], ["patient images"]),
    ],
)
def test_notices_say_what_the_page_holds(tmp_path, flags, present, absent):
    text = render(tmp_path, "", **flags).read_text()
    assert all(words in text for words in [*present, "not a medical device"])
    assert not any(words in text for words in absent)


def test_a_failed_page_leaves_the_earlier_one(tmp_path):
    page = render(tmp_path, "first")
    with pytest.raises(jinja2.UndefinedError):
        render(tmp_path, "{{ misspelt }}")
    assert "first" in page.read_text()
    assert list(page.parent.iterdir()) == [page]


def test_numbers_have_a_dash_when_undefined(tmp_path):
    content = "{{ -0.001|number }};{{ -1234.5|number(1) }};{{ nan|number }};{{ 0.256|percent }};{{ none|percent }}"
    assert "0.00;−1,234.5;–;26%;–" in render(tmp_path, content, nan=np.nan).read_text(encoding="utf-8")


def test_even_noise_fits_the_budget_and_keeps_its_shape():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (700, 1400, 3), dtype=np.uint8))
    uri = image_uri(noise)
    assert len(uri) <= 80_000
    width, height = Image.open(io.BytesIO(content_of(uri))).size
    assert width / height == pytest.approx(2, abs=0.01)


def test_an_image_keeps_its_transparency_and_loses_its_metadata():
    image = Image.new("RGBA", (30, 20), (200, 0, 0, 100))
    image.info.update(exif=b"Exif\0\0Jane Roe", xmp=b"Jane Roe", icc_profile=b"Jane Roe")
    data = content_of(image_uri(image))
    assert b"Jane" not in data
    assert Image.open(io.BytesIO(data)).getpixel((29, 19)) == pytest.approx((200, 0, 0, 100), abs=4)


def test_a_figure_keeps_dollars_as_text_and_repeats():
    label = r"from $5 to $\broken{"
    uri = figure_uri(line_figure(label))
    assert label in content_of(uri).decode()
    assert uri == figure_uri(line_figure(label))


def test_a_page_shows_pictures_and_keeps_text_as_text(tmp_path):
    name = '</script><b>O\'Neil & "Müller"</b>'
    path = render(
        tmp_path,
        '<p id="a">{{ name }}</p><p id="b"></p><img src="{{ image }}"><img src="{{ figure }}">',
        'document.getElementById("b").textContent = {{ name|tojson }};',
        name=name,
        image=image_uri(Image.new("L", (30, 20))),
        figure=figure_uri(line_figure(name)),
    )
    with open_page(path) as page:
        assert page.inner_text("#a") == page.inner_text("#b") == name
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [30, 384]


def test_a_page_cannot_load_even_the_file_beside_it(tmp_path):
    path = render(tmp_path, '<img src="beside.png">')
    Image.new("L", (3, 3)).save(path.with_name("beside.png"))
    with pytest.raises(AssertionError, match=r"Content.Security.Policy"), open_page(path):
        pass
