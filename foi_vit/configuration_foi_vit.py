"""The settings of FOI-ViT and of its control. This file is saved with each model, so it imports nothing of ours."""

import math
from numbers import Integral
from typing import Any

from transformers import PreTrainedConfig

MAX_PATCHES = 16_384
_COUNTS = ("patch_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "head_dim", "intermediate_size")


class FOIViTConfig(PreTrainedConfig):
    """The defaults are the paper's Table I.

    Args:
        scanpath: `[row, column]` grid cells in viewing order, from the top left; a cell may come again. They get
            sinusoidal positions. `None` gives the control, which sees every patch, with learned positions.
        image_size: `(height, width)` in pixels, or one number for a square.
        jitter: In training, move each coordinate one cell up, or one down, with `jitter_prob` each.
        receptive_field: In training, cut a square of 1, 2, 3... cells a side with `receptive_field_probs`, and scale
            it down to one patch. The control has neither augmentation.
        image_mean, image_std: Applied by the model to `uint8` pixels. Floats come normalised from the processor.
    """

    model_type = "foi-vit"

    scanpath: list[list[int]] | None = None
    image_size: Any = (500, 1000)
    patch_size: int = 20
    hidden_size: int = 1024
    num_hidden_layers: int = 3
    num_attention_heads: int = 8
    head_dim: int = 64
    intermediate_size: int = 1024
    hidden_dropout_prob: float = 0.1
    embedding_dropout_prob: float = 0.1
    jitter: bool = True
    jitter_prob: float = 0.05
    receptive_field: bool = True
    receptive_field_probs: tuple[float, ...] = (0.80, 0.15, 0.05)
    image_mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    image_std: tuple[float, ...] = (0.229, 0.224, 0.225)

    def __post_init__(self, **kwargs: Any) -> None:
        self.image_size = (self.image_size,) * 2 if isinstance(self.image_size, Integral) else tuple(self.image_size)
        for name in ("receptive_field_probs", "image_mean", "image_std"):
            setattr(self, name, tuple(getattr(self, name)))
        self._check_sizes()
        self._check_probabilities()
        if self.scanpath is not None:
            self.scanpath = [self._checked_cell(cell) for cell in self.scanpath]
        if not 1 <= self.num_patches <= MAX_PATCHES:
            cure = "use a larger patch_size" if self.scanpath is None else "use another scanpath"
            raise ValueError(f"The model would see {self.num_patches} patches, not 1 to {MAX_PATCHES}: {cure}.")
        super().__post_init__(**kwargs)

    @property
    def grid(self) -> tuple[int, int]:
        """The report's (rows, columns) of cells."""
        return self.image_size[0] // self.patch_size, self.image_size[1] // self.patch_size

    @property
    def num_patches(self) -> int:
        """The tokens that follow the class token."""
        return math.prod(self.grid) if self.scanpath is None else len(self.scanpath)

    @property
    def description(self) -> list[str]:
        """The model's lines in its card. The control, which reads no scanpath, has none."""
        source = getattr(self, "scanpath_source", {})
        eye = {"OD": "right", "OS": "left"}.get(source.get("eye", "")) if source.get("gaze") == "own" else None
        lines = [
            "FOI-ViT: the model reads only the patches that one scanpath visited, in viewing order. The same scanpath, "
            "which `config.json` holds, is applied to every image, so prediction needs no gaze.",
            f"It came from a {eye} eye and is not mirrored, so the model may do differently on the other eye.",
        ]
        return lines[: 2 if eye else 1] if self.scanpath else []

    def _check_sizes(self) -> None:
        for name in _COUNTS:
            if not isinstance(getattr(self, name), int) or getattr(self, name) < 1:
                raise ValueError(f"{name} must be a whole number, 1 or more, not {getattr(self, name)!r}.")
        if len(self.image_size) != 2 or any(side < 1 or side % self.patch_size for side in self.image_size):
            raise ValueError(
                f"image_size {self.image_size} must be a height and a width that are multiples of "
                f"patch_size ({self.patch_size})."
            )

    def _check_probabilities(self) -> None:
        for name in ("hidden_dropout_prob", "embedding_dropout_prob"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 0 and under 1, not {getattr(self, name)}.")
        if not 0 <= self.jitter_prob <= 0.5:
            raise ValueError(f"jitter_prob counts once a direction, so it must be 0 to 0.5, not {self.jitter_prob}.")
        if not math.isclose(sum(self.receptive_field_probs), 1, abs_tol=1e-6) or min(self.receptive_field_probs) < 0:
            raise ValueError(f"receptive_field_probs {self.receptive_field_probs} must be 0 or more and sum to 1.")

    def _checked_cell(self, cell: Any) -> list[int]:
        rows, columns = self.grid
        cell = cell.tolist() if hasattr(cell, "tolist") else cell
        match cell:
            case [Integral() as row, Integral() as column] if row in range(rows) and column in range(columns):
                return [int(row), int(column)]
        raise ValueError(
            f"scanpath holds {cell}, which is not a [row, column] cell of the {rows}×{columns} grid. "
            "Cells are whole numbers, counted from 0."
        )
