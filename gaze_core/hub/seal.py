"""Telling a card as it was generated from one that somebody has edited: its last line is a digest of the rest."""

import hashlib
import re

CARD = "README.md"
_SEAL = re.compile(rb"<!-- Written by gaze-vit, which keeps this card once you edit it\. ([0-9a-f]{16}) -->")
_ONLY_METADATA = re.compile(rb"\s*(---\s(?:(?!\n---).)*\n---)?\s*", re.DOTALL)


def _digest(card: bytes) -> str:
    """Line endings and trailing space do not count, since git and editors change them unasked."""
    return hashlib.sha256(b"\n".join(line.rstrip() for line in card.strip().splitlines())).hexdigest()[:16]


def seal(text: str) -> bytes:
    """The card's bytes, with the line by which `is_edited` knows them."""
    card = text.strip().encode()
    return (
        card + f"\n\n<!-- Written by gaze-vit, which keeps this card once you edit it. {_digest(card)} -->\n".encode()
    )


def is_edited(card: bytes) -> bool:
    """Whether a person wrote any of this card. The stub that the Hub puts in a new repository has no text to keep."""
    if found := _SEAL.search(card):
        return _digest(_SEAL.sub(b"", card)) != found[1].decode()
    return not _ONLY_METADATA.fullmatch(card)
