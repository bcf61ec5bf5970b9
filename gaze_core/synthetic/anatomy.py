"""Layer thicknesses of a schematic retina. Every panel samples this one model, so that defects agree across panels.

Points are complex numbers in mm, as in a right eye: the fovea is at 0, the disc to the right, superior is up.
Nerve fibres arc from the disc around the fovea and end on the raphe, the horizontal line temporal to it. A square root
opens the retina along the raphe, and a Möbius map then puts the disc at the centre, where each bundle is a ray.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gaze_core.synthetic.cohort import Eye

DISC_MM = 4.4
DISC_RADIUS_MM = 0.85
CIRCLE_RADIUS_MM = 1.7
RNFL_SPREAD = 0.115  # The standard deviations that the report's norms assume, relative to the mean.
GCL_SPREAD = 0.075


@dataclass(frozen=True)
class Scan:
    """Sampled points. All arrays have one shape."""

    points: np.ndarray
    bundle_deg: np.ndarray  # Where the fibre through each point enters the disc.
    disc_mm: np.ndarray
    fovea_mm: np.ndarray
    rnfl_falloff: np.ndarray


@dataclass(frozen=True)
class Layer:
    """A layer's thickness in µm at a scan's points, beside the healthy mean and its relative spread."""

    um: np.ndarray
    norm_um: np.ndarray
    spread: float

    @property
    def z(self) -> np.ndarray:
        """Standard deviations above the norm. The added 1.5 µm is the device's error, which rules in thin places."""
        return (self.um - self.norm_um) / (self.spread * self.norm_um + 1.5)


def _scan(points: np.ndarray) -> Scan:
    points = points.astype(np.complex64)
    opened = np.sqrt(points)
    rays = (DISC_MM**0.5 - opened) / (DISC_MM**0.5 + opened)
    disc, fovea = np.abs(points - DISC_MM), np.abs(points)
    falloff = (CIRCLE_RADIUS_MM / np.maximum(disc, 1.25)) ** 0.55 * (1.01 - np.abs(rays) ** 2.5)
    return Scan(points, -np.angle(rays, deg=True), disc, fovea, falloff * (1 - 0.8 * bell(fovea, 0.9)))


def _grid(left_mm: float, width_mm: float, height_mm: float, columns: int) -> Scan:
    x = np.linspace(left_mm, left_mm + width_mm, columns)
    y = np.linspace(height_mm / 2, -height_mm / 2, round(columns * height_mm / width_mm))
    return _scan(x + 1j * y[:, None])


@cache
def wide_scan(columns: int) -> Scan:
    """12×9 mm over the macula and the disc, top row first."""
    return _grid(-4.0, 12, 9, columns)


@cache
def macular_scan(columns: int) -> Scan:
    """6×6 mm around the fovea, top row first."""
    return _grid(-3.0, 6, 6, columns)


@cache
def circle_scan(columns: int) -> Scan:
    """The circle around the disc: nasal, superior, temporal, inferior, nasal."""
    return _scan(DISC_MM + CIRCLE_RADIUS_MM * np.exp(2j * np.pi * (np.arange(columns) + 0.5) / columns))


def bell(distance: np.ndarray, width: float | np.ndarray) -> np.ndarray:
    """1 at distance 0, 1/e at `width`."""
    return np.exp(-np.minimum(np.square(distance / width), 30))


def rnfl(eye: Eye, scan: Scan) -> Layer:
    """The retinal nerve fibre layer."""
    own = _humps(scan.bundle_deg, eye.bundle_shift_deg) * scan.rnfl_falloff * eye.thickness
    own *= _surviving(eye, scan) * (1 + 0.055 * ripple(eye, scan, 0, 1.5)) * (1 - 0.55 * shade(eye, scan))
    return Layer(own, _humps(scan.bundle_deg, 0) * scan.rnfl_falloff, RNFL_SPREAD)


def gcl(eye: Eye, scan: Scan) -> Layer:
    """The ganglion cell and inner plexiform layers: a ring around the fovea, thinned where its fibres are lost."""
    oval = np.hypot(scan.points.real / 1.12, scan.points.imag)
    norm = (42 + 54 * bell(oval - 1.15, 1.25)) * (1 - 0.9 * bell(oval, 0.5))
    own = norm * (0.35 + 0.65 * eye.thickness) * (0.45 + 0.55 * _surviving(eye, scan))
    return Layer(own * (1 + 0.03 * ripple(eye, scan, 1, 1.8)) * (1 - 0.3 * shade(eye, scan)), norm, GCL_SPREAD)


def vessels(eye: Eye, scan: Scan) -> np.ndarray:
    """1 on a blood vessel, 0 away from one. The large vessels run with the thickest bundles."""
    rng = np.random.default_rng([eye.texture_seed, 2])
    angles = np.array([-148, -108, -84, -68, 70, 86, 110, 150]) + rng.normal(0, 4, 8)
    angles = np.sort(angles + np.sign(angles) * eye.bundle_shift_deg)
    course = scan.bundle_deg + 2.2 * ripple(eye, scan, 3, 1.6)
    nearest = angles[np.searchsorted((angles[1:] + angles[:-1]) / 2, course)].astype(np.float32)
    fade = np.tanh(4 * scan.rnfl_falloff) ** 2  # No large vessel reaches the fovea or the raphe.
    return bell(np.radians(course - nearest) * scan.disc_mm, 0.07) * fade


def shade(eye: Eye, scan: Scan) -> np.ndarray | float:
    """How much of the signal a floater blocks, 0 to 1."""
    return 0.0 if eye.shadow is None else bell(np.abs(scan.points - eye.shadow[0]), eye.shadow[1])


def ripple(eye: Eye, scan: Scan, stream: int, radians_per_mm: float) -> np.ndarray:
    """Smooth noise of unit variance. It is a function of the place, so scans of any density agree on it."""
    waves = 8
    rng = np.random.default_rng([eye.texture_seed, stream])
    kx, ky, phase = rng.normal(size=(3, waves)) * [[radians_per_mm], [radians_per_mm], [np.pi]]
    x, y = scan.points.real, scan.points.imag
    total = np.zeros_like(x)
    for a, b, c in zip(kx.tolist(), ky.tolist(), phase.tolist(), strict=True):
        total += np.cos(a * x + b * y + c)
    return total * (2 / waves) ** 0.5


def _humps(bundle_deg: np.ndarray, shift_deg: float) -> np.ndarray:
    """The double hump of a healthy eye on the scan circle, in µm."""
    superior, inferior = bell(bundle_deg - 84 - shift_deg, 40), bell(bundle_deg + 82 + shift_deg, 36)
    return 68 + 76 * superior + 86 * inferior


def _surviving(eye: Eye, scan: Scan) -> np.ndarray:
    share = np.ones_like(scan.bundle_deg)
    for defect in eye.defects:
        offset = np.abs(scan.bundle_deg - float(defect.angle_deg)) / float(defect.half_width_deg)
        share *= 1 - float(defect.depth) * bell(offset**1.5, 1)
    return share
