"""What the user says about her exports: the flags of `gaze-vit import`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gaze_core.errors import GazeError, require_one_of

UNITS = ("screen_px", "screen_fraction", "image_px", "image_fraction", "pix", "height", "norm")
PSYCHOPY_UNITS = UNITS[-3:]
ONSETS = ("message", "trial")
ORIGINS = ("top-left", "bottom-left", "top-right", "bottom-right", "center-up", "center-down")
PLACEMENTS = ("fit", "fill", "center")
MILLISECONDS = {"s": 1000.0, "ms": 1.0, "us": 0.001, "ns": 1e-6}
ROLES = ("x", "y", "image", "reader", "trial", "eye", "id", "start", "end", "duration", "time", "valid")
PHYSICAL_UNITS = (
    "Degrees and centimetres cannot be placed without the monitor's width and distance. Convert x and y to pixels, as "
    "PsychoPy's deg2pix and cm2pix do with the experiment's monitor, and give --units pix."
)


@dataclass(frozen=True)
class Options:
    """Each field is the flag of that name. A wrong one is refused before any export is read."""

    image: str | None = None
    reader: str | None = None
    screen: str | None = None
    placement: str | None = None
    pattern: str | None = None
    times: str | Path | None = None
    image_column: str | None = None
    names: str | Path | None = None
    ignore: Sequence[str] = ()
    columns: Sequence[str] | Mapping[str, str] = ()
    units: str | None = None
    origin: str | None = None
    time_unit: str | None = None
    dispersion: float = 0.04
    min_duration_ms: float = 80
    onset: str | None = None
    max_dropped: float = 0.5
    stretched: bool = False
    trust_flags: bool = False

    def __post_init__(self) -> None:
        _ = self.screen_px, self.box
        for flag in ("image", "reader", "pattern", "image_column"):
            if getattr(self, flag) is not None and not getattr(self, flag).strip():
                raise GazeError(f"--{flag} is empty. Give a name, or leave the flag out.")
        for flag in ("times", "names"):
            if (table := getattr(self, flag)) and not Path(table).expanduser().is_file():
                raise GazeError(f"--{flag}: there is no file {table}. Check the path.")
        ways: dict[str, object] = {"--image": self.image, "--times": self.times, "--image_column": self.image_column}
        ways["{image} in --pattern"] = "{image}" in (self.pattern or "")
        if len(given := [flag for flag, value in ways.items() if value]) > 1:
            raise GazeError(f"{given[0]} and {given[1]} both say which image was shown. Keep one.")
        if self.reader and "{reader}" in (self.pattern or ""):
            raise GazeError("--reader and {reader} in --pattern both name the reader. Keep one.")
        fields = sorted(re.findall(r"\{(.*?)\}", self.pattern or ""))
        if self.pattern and fields not in (["image"], ["reader"], ["image", "reader"]):
            raise GazeError(f"--pattern is {self.pattern!r}. It needs {{reader}}, {{image}} or both, once each.")
        if not (0 < self.dispersion < 1 and 0 < self.min_duration_ms < 10_000):
            raise GazeError("--dispersion must lie between 0 and 1, and --min_duration_ms between 0 and 10000.")
        if not 0 <= self.max_dropped <= 1:
            raise GazeError(f"--max_dropped is {self.max_dropped}. Give a share from 0 to 1, such as 0.8.")
        require_one_of((None, *ONSETS), onset=self.onset)
        self._check_units()
        self._check_mapping()

    @cached_property
    def screen_px(self) -> tuple[int, int] | None:
        """The (width, height) of `screen`."""
        if self.screen is None:
            return None
        sides = re.fullmatch(r"\s*([1-9]\d{0,5})\s*[xX×]\s*([1-9]\d{0,5})\s*", self.screen)
        if not sides:
            raise GazeError(f"--screen is {self.screen!r}. Give the width and height in pixels, such as 1920x1080.")
        return int(sides[1]), int(sides[2])

    @cached_property
    def box(self) -> tuple[float, ...] | None:
        """The (left, top, width, height) of `placement`, if it is given as numbers."""
        if self.placement is None or self.placement in PLACEMENTS:
            return None
        cells = self.placement.split(",")
        if len(cells) == 4 and all(re.fullmatch(r"\s*-?\d*\.?\d+\s*", cell) for cell in cells):
            box = tuple(map(float, cells))
            if min(box[2:]) > 0:
                return box
        raise GazeError(
            f"--placement is {self.placement!r}. Give fit, fill, center, or the image's left, top, width and height "
            "on the screen, such as 420,0,1080,1080."
        )

    @cached_property
    def mapping(self) -> dict[str, str]:
        """`columns`, by role."""
        if isinstance(self.columns, Mapping):
            return dict(self.columns)
        pairs = [pair.partition("=") for item in self.columns for pair in re.split(r",\s*(?=\w+=)", item)]
        return {role.strip(): name.strip() for role, _, name in pairs}

    def _check_units(self) -> None:
        if self.units and re.match("(?i)deg|cm$|mm$", self.units):
            raise GazeError(f"--units is '{self.units}'. {PHYSICAL_UNITS}")
        require_one_of((None, *UNITS), units=self.units)
        if self.units in PSYCHOPY_UNITS and self.origin and not self.origin.startswith("center"):
            raise GazeError(f"--units {self.units} counts from the centre, as PsychoPy does. Leave out --origin.")

    def _check_mapping(self) -> None:
        choices = {"units": UNITS, "origin": ORIGINS, "time_unit": tuple(MILLISECONDS)}
        roles = self.mapping.keys()
        if self.units in PSYCHOPY_UNITS and not self.origin:
            del choices["origin"]
        if not roles:
            if flag := next((flag for flag in ("origin", "time_unit") if getattr(self, flag)), None):
                raise GazeError(f"--{flag} goes with --columns. A known format has its own, so leave the flag out.")
            return
        if not {"x", "y"} <= roles <= set(ROLES) or not all(self.mapping.values()):
            raise GazeError(f"--columns needs x=COLUMN and y=COLUMN, and may add {', '.join(ROLES[2:])} likewise.")
        if "time" in roles and roles & {"start", "end", "duration"}:
            raise GazeError("--columns has time= (for raw samples) beside start=, end= or duration= (for fixations).")
        if not roles & {"start", "end", "duration", "time"}:
            del choices["time_unit"]
        for flag, values in choices.items():
            if getattr(self, flag) not in values:
                raise GazeError(f"--columns also needs --{flag}, as one of {', '.join(values)}.")
