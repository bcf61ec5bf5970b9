"""Rendering a feature's template into the shared frame."""

import math
from importlib.metadata import version
from pathlib import Path

import jinja2

from gaze_core.files import replacing
from gaze_vit.pages.pictures import PALETTE


def write_page(
    path: Path, template: Path, *, title: str, holds_images: bool, holds_ids: bool, synthetic: bool, **context: object
) -> Path:
    """Render `template`, which extends `base.html`, with `context`, and replace `path` whole or not at all.

    `holds_images` and `holds_ids` say whether the page shows the user's images, and her file names, patient ids or
    readers' names. Either puts a notice at the top, as `synthetic` does.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, percent=_percent)
    environment.globals.update(palette=PALETTE, version=version("gaze-vit"))
    parts = environment.get_template(template.name).generate(
        context, title=title, holds_images=holds_images, holds_ids=holds_ids, synthetic=synthetic
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        replacing(path, holds_images or holds_ids) as partial,
        partial.open("w", encoding="utf-8", errors="replace") as file,
    ):
        file.writelines(parts)
    return path


def _number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None or math.isnan(value) else f"{value:z,.{digits}f}".replace("-", "−")


def _percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None or math.isnan(share) else _number(100 * share, digits) + "%"
