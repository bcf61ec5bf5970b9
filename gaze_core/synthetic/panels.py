"""The report's pictures, each drawn small as a right eye in retina view. The page scales and flips them."""

import numpy as np
from PIL import Image

from gaze_core.synthetic import anatomy
from gaze_core.synthetic.anatomy import Layer, Scan, bell
from gaze_core.synthetic.cohort import Eye

GREEN, YELLOW, RED, WHITE = (120, 200, 110), (250, 232, 80), (228, 60, 50), (255, 255, 255)
Z_5_PERCENT, Z_1_PERCENT = -1.645, -2.326
PROFILE_TOP_UM, RNFL_TOP_UM, GCL_TOP_UM = 240, 200, 130
LOWEST_Z, HIGHEST_Z = -4.5, -1.0


def _palette(stops: list[float], colours: list[tuple[int, int, int]]) -> np.ndarray:
    steps = np.linspace(stops[0], stops[-1], 256)
    return np.stack([np.interp(steps, stops, channel) for channel in zip(*colours, strict=True)], 1).astype(np.uint8)


THICKNESS_COLOURS = _palette(
    [0, 0.14, 0.3, 0.45, 0.6, 0.8, 1],
    [(5, 5, 70), (10, 50, 210), (0, 190, 220), (50, 200, 60), (250, 235, 30), (235, 40, 25), (255, 225, 225)],
)
PROBABILITY_COLOURS = _palette(
    [LOWEST_Z, -2.8, -2.1, Z_5_PERCENT, HIGHEST_Z], [(120, 0, 10), (225, 25, 25), (250, 150, 30), YELLOW, GREEN]
)

# The retina under the nerve fibre layer, as (thickness in µm, brightness): ganglion cells, inner plexiform, inner
# nuclear, outer plexiform, outer nuclear, ellipsoid zone, outer segments, pigment epithelium, choroid, sclera.
DEEP_LAYERS = [(22, 70), (32, 115), (28, 48), (24, 105), (66, 32), (14, 185), (18, 80), (26, 225), (90, 85), (70, 42)]
SCAN_DEPTH_UM = 760


def draw_panels(eye: Eye, page_width: int) -> dict[str, Image.Image]:
    """A picture for each name in `layout.PANELS`, with no more detail than a page of this width shows."""
    columns = int(np.clip(page_width // 5, 48, 400))
    wide, macula = anatomy.wide_scan(columns), anatomy.macular_scan(columns // 2)
    circle = anatomy.circle_scan(int(np.clip(page_width * 0.54, 48, 1024)))
    fibres, cells, ring = anatomy.rnfl(eye, wide), anatomy.gcl(eye, macula), anatomy.rnfl(eye, circle)
    rng = np.random.default_rng([eye.texture_seed, 4])
    vessels = anatomy.vessels(eye, wide)
    disc = wide.disc_mm < anatomy.DISC_RADIUS_MM
    cup = wide.disc_mm < anatomy.DISC_RADIUS_MM * eye.cup_ratio

    slab = (30 + 200 * np.tanh(fibres.um / 95)) * (1 + 0.05 * rng.standard_normal(disc.shape, dtype=np.float32))
    slab = np.where(disc, np.where(cup, 25, 95), slab) * (1 - 0.6 * vessels)
    thickness = _coloured(fibres.um / RNFL_TOP_UM + 0.05 * vessels, THICKNESS_COLOURS)
    probability = _probability(fibres, 236 - 95 * vessels)
    for picture in (thickness, probability):
        picture[disc], picture[cup] = 120, 185
        picture[np.abs(wide.disc_mm - anatomy.CIRCLE_RADIUS_MM) < 6 / columns] = 70
    cell_probability = _probability(cells, np.full_like(cells.um, 236))
    cell_probability[macula.fovea_mm < 0.45] = 150
    pictures = {
        "b_scan": _b_scan(eye, circle, ring, rng),
        "rnfl_profile": _profile(ring),
        "rnfl_probability": probability,
        "en_face": slab,
        "rnfl_thickness": thickness,
        "clock_hours": _clock(clock_hours(eye), columns),
        "gcl_thickness": _coloured(cells.um / GCL_TOP_UM, THICKNESS_COLOURS),
        "gcl_probability": cell_probability,
    }
    return {name: Image.fromarray(pixels.clip(0, 255).astype(np.uint8)) for name, pixels in pictures.items()}


def clock_hours(eye: Eye) -> Layer:
    """Mean thickness in 12 sectors of the scan circle, from the nasal one through superior."""
    ring = anatomy.rnfl(eye, anatomy.circle_scan(120))
    um, norm_um = (np.roll(values, 5).reshape(12, 10).mean(1) for values in (ring.um, ring.norm_um))
    return Layer(um, norm_um, ring.spread)


def _coloured(values: np.ndarray, palette: np.ndarray) -> np.ndarray:
    return palette.take((values.clip(0, 1) * 255).astype(np.uint8), axis=0)


def _probability(layer: Layer, grey: np.ndarray) -> np.ndarray:
    z = layer.z
    colour = _coloured((z - LOWEST_Z) / (HIGHEST_Z - LOWEST_Z), PROBABILITY_COLOURS)
    opacity = (2.5 * (HIGHEST_Z - z)).clip(0, 1)[..., None]
    return opacity * colour + (1 - opacity) * grey[..., None]


def _b_scan(eye: Eye, circle: Scan, ring: Layer, rng: np.random.Generator) -> np.ndarray:
    rows = len(ring.um) // 4
    depth = np.linspace(0, SCAN_DEPTH_UM, rows, dtype=np.float32)[:, None]
    floor = 270 + 16 * anatomy.ripple(eye, circle, 5, 0.6) + 0.25 * (ring.um - 100)
    below = depth - floor
    edges = np.cumsum([0] + [um for um, _ in DEEP_LAYERS])
    by_um = np.repeat([value for _, value in DEEP_LAYERS] + [20], [*np.diff(edges), 1]).astype(np.float32)
    tissue = np.convolve(by_um, np.ones(9, np.float32) / 9, "same")[below.clip(0, edges[-1] - 4).astype(int) + 4]
    tissue *= 1 - 0.75 * anatomy.vessels(eye, circle)
    signal = np.where(below >= 0, tissue * bell(np.maximum(below - 300, 0), 160), np.where(below > -ring.um, 195, 0))
    signal = 14 + signal * (0.7 + eye.quality / 250) * (1 - 0.6 * anatomy.shade(eye, circle))
    grey = signal + (5 + 0.16 * signal) * rng.standard_normal(signal.shape, dtype=np.float32)
    picture = np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)
    for boundary, colour in ((floor - ring.um, (60, 200, 255)), (floor, (90, 240, 90))):
        picture[np.abs(depth - boundary) < max(3, 0.55 * SCAN_DEPTH_UM / rows)] = colour
    return picture


def _profile(ring: Layer) -> np.ndarray:
    rows = len(ring.um) // 4
    height = np.linspace(PROFILE_TOP_UM, 0, rows, dtype=np.float32)[:, None]
    z = Layer(height, ring.norm_um, ring.spread).z
    bands = _flag_colours(z)
    um_per_row = PROFILE_TOP_UM / rows
    distance = np.abs(height - ring.um) / np.hypot(1, np.gradient(ring.um) / um_per_row)
    return bands * ((distance - 2.2) / um_per_row + 0.5).clip(0, 1)[..., None]


def _flag_colours(z: np.ndarray) -> np.ndarray:
    flags = np.searchsorted([Z_1_PERCENT, Z_5_PERCENT, -Z_5_PERCENT], z)
    return np.array([RED, YELLOW, GREEN, WHITE], dtype=np.uint8).take(flags, axis=0)


def _clock(hours: Layer, side: int) -> np.ndarray:
    axis = np.linspace(-1, 1, side, dtype=np.float32)
    radius, hour = np.hypot(axis, axis[:, None]), np.arctan2(-axis[:, None], axis) * (6 / np.pi) + 0.5
    to_edge = np.minimum(np.abs(hour - hour.round()) * radius * (np.pi / 6), np.minimum(0.99 - radius, radius - 0.36))
    cover = ((to_edge - 0.01) * side / 2 + 0.5).clip(0, 1)[..., None]
    return cover * _flag_colours(hours.z).take(np.floor(hour).astype(int) % 12, axis=0) + (1 - cover) * 255
