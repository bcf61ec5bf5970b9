"""Filling the templates of `hub_cards`, and telling a generated card from one that somebody has edited."""

import hashlib
import re
from typing import Any

import jinja2
from huggingface_hub import CardData

CARD = "README.md"
UNNAMED_REPO = "OWNER/NAME"
"""Stands in a card's snippet until an upload knows the repository."""
_NOTE = "<!-- Written by gaze-vit, which keeps this card once you edit it. {} -->"
_CHECKSUM = re.compile(_NOTE.format("([0-9a-f]{16})").encode())
_ONLY_METADATA = re.compile(rb"\s*(---\s(?:(?!\n---).)*\n---)?\s*", re.DOTALL)


def render_card(template: str, metadata: CardData, **values: Any) -> bytes:
    """`metadata` as the header, the filled template, and a last line with a checksum of both."""
    loader = jinja2.PackageLoader("hub_cards", ".")
    templates = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["plain"] = _plain
    card = f"---\n{metadata.to_yaml()}\n---\n\n{templates.get_template(template).render(values)}".strip().encode()
    return card + f"\n\n{_NOTE.format(_digest(card))}\n".encode()


def is_edited(card: bytes) -> bool:
    """Whether a person wrote any of this card. The stub that the Hub puts in a new repository has no text to keep."""
    if found := _CHECKSUM.search(card):
        return _digest(_CHECKSUM.sub(b"", card)) != found[1].decode()
    return not _ONLY_METADATA.fullmatch(card)


def _digest(card: bytes) -> str:
    """Line endings and trailing space do not count, since git and editors change them unasked."""
    return hashlib.sha256(b"\n".join(line.rstrip() for line in card.strip().splitlines())).hexdigest()[:16]


def _plain(value: object) -> str:
    """A user's text as Markdown that shows just that text, on one line."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]<>|&$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", lambda mark: f"&#{ord(mark[0])};", text)
