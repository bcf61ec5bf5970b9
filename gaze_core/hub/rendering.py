"""Filling the templates of `hub_cards`."""

import re
from typing import Any

import jinja2
import yaml

from gaze_core.hub.seal import seal

UNNAMED_REPO = "OWNER/NAME"
"""Stands in a card's snippet until an upload knows the repository."""


def _plain(value: object) -> str:
    """A user's text as Markdown that shows just that text, on one line."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]<>|&$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", lambda mark: f"&#{ord(mark[0])};", text)


def render_card(template: str, metadata: dict[str, Any], **values: Any) -> bytes:
    """A sealed card: `metadata` as its header, then the filled template."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hub_cards", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["plain"] = _plain
    header = yaml.safe_dump(
        {key: value for key, value in metadata.items() if value}, sort_keys=False, allow_unicode=True
    )
    return seal(f"---\n{header}---\n\n{templates.get_template(template).render(values)}")
