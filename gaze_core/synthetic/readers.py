"""Simulated clinicians: which reports each one reads, where they look and what they conclude."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gaze_core.synthetic import anatomy, panels
from gaze_core.synthetic.anatomy import Layer, bell
from gaze_core.synthetic.cohort import Eye
from gaze_core.synthetic.layout import FIELD_VIEW, PANELS


@dataclass(frozen=True)
class Role:
    name: str
    fixations: float  # The median in a reading.
    misjudgement: float  # The standard deviation of the thinning that the reader perceives.
    panel_shares: tuple[float, ...]  # In the order of `layout.PANELS`.


EXPERT = Role("expert", 45, 0.05, (0.14, 0.2, 0.3, 0.02, 0.13, 0.03, 0.07, 0.11))
RESIDENT = Role("resident", 90, 0.13, (0.15, 0.15, 0.21, 0.08, 0.12, 0.1, 0.09, 0.1))
ROLES = [EXPERT] * 5 + [RESIDENT] * 9
NOISY_SHARE = 0.06
TRACKER_ERROR = (0.004, 0.008)  # Standard deviations, as fractions of the page's width and height.
SUSPICIOUS_THINNING = 0.24  # The share of the nerve fibre layer lost at which a reader scores 50.


def simulate_readers(eyes: list[Eye], rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """The tables `readers`, `readings` and `fixations` of a data folder."""
    count = min(20, round(20 * len(eyes) / 185))
    order = rng.permutation(len(eyes))
    common, others = np.split(order[1:], [max(count, 3)])  # At least one report stays unread.
    interest: dict[int, list[np.ndarray]] = {}
    readers, readings, fixations = [], [], []
    for number, role in enumerate(ROLES, 1):
        reader, pace = f"reader{number:02d}", rng.lognormal(0, 0.1)
        readers.append({"reader": reader, "role": role.name})
        shown = rng.permutation([*common, *rng.choice(others, max(count, 2), replace=False)])
        for trial, index in enumerate(shown.tolist(), 1):
            eye, noisy = eyes[index], rng.random() < NOISY_SHARE
            if index not in interest:
                interest[index] = _interest(eye)
            length = rng.integers(3, 10) if noisy else max(12, round(role.fixations * pace * rng.lognormal(0, 0.33)))
            xy, salience = _scanpath(eye, interest[index], role, int(length), rng)
            if noisy:  # The tracker lost the eye, and kept one clump.
                xy = xy[0] + rng.normal(0, 0.012, xy.shape)
            key = {"image": eye.image, "reader": reader, "trial": trial}
            readings.append(key | {"score": _score(eye, role, rng)})
            duration = (60 + rng.lognormal(5, 0.4, len(xy)) * (1 + 0.6 * salience)).astype(int)
            step = duration + rng.integers(20, 70, len(xy))
            x, y = xy.clip(0, 1).round(4).T
            fixations.append(
                pd.DataFrame(key | {"x": x, "y": y, "start_ms": step.cumsum() - step, "duration_ms": duration})
            )
    return {"readers": pd.DataFrame(readers), "readings": pd.DataFrame(readings), "fixations": pd.concat(fixations)}


def _interest(eye: Eye) -> list[np.ndarray]:
    """How much each place on each panel draws the gaze, (rows, columns) as shown, in the order of `PANELS`.

    Readers check where the layers should be thickest (weight up to 1), and dwell where they are too thin (up to 5).
    """

    def draw(layer: Layer) -> np.ndarray:
        usual = layer.norm_um / layer.norm_um.max()
        return usual**2.5 + 5 * usual * ((-layer.z - 1.5) / 2).clip(0, 1)

    wide, ring = anatomy.wide_scan(48), anatomy.rnfl(eye, anatomy.circle_scan(72))
    fibres = draw(anatomy.rnfl(eye, wide)) * (wide.disc_mm > anatomy.DISC_RADIUS_MM)
    cells = draw(anatomy.gcl(eye, anatomy.macular_scan(24)))
    down = np.linspace(0, 1, 24)[:, None]
    maps = {
        "b_scan": draw(ring) * bell(down - 0.3, 0.12),
        "rnfl_profile": draw(ring) * bell(1 - down - ring.um / panels.PROFILE_TOP_UM, 0.12),
        "clock_hours": bell(np.hypot(down - 0.5, down.T - 0.5) - 0.3, 0.12),
    }
    shown = []
    for name in PANELS:
        weights = maps.get(name, cells if name.startswith("gcl") else fibres)
        shown.append(weights[:: -1 if name in FIELD_VIEW else 1, :: -1 if eye.side == "OS" else 1])
    return shown


def _scanpath(
    eye: Eye, interest: list[np.ndarray], role: Role, length: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(length, 2) points on the page in viewing order, and how abnormal each place looks, 0 to 1.

    The reader sweeps a panel, moves to another, and returns to some for a second look.
    """
    counts = rng.multinomial(length, rng.dirichlet(60 * np.array(role.panel_shares)))
    points, salience, turns = [], [], []
    for rank, (box, weights, count) in enumerate(zip(PANELS.values(), interest, counts, strict=True)):
        cumulative = np.cumsum(weights, dtype=float)
        cells = np.searchsorted(cumulative, rng.random(count) * cumulative[-1])
        row, column = np.unravel_index(cells, weights.shape)
        inside = (np.stack([column, row], 1) + rng.random((count, 2))) / weights.shape[::-1]
        points.append(box[:2] + inside * np.subtract(box[2:], box[:2]))
        salience.append(((weights[row, column] - 1) / 2).clip(0, 1))
        visits = np.array([rank + rng.normal(0, 2), rng.uniform(8, 16)])[(rng.random(count) < 0.3).astype(int)]
        turns.append(visits + rng.choice([-1e-3, 1e-3]) * inside[:, 0])
    order = np.argsort(np.concatenate(turns))
    xy = np.concatenate(points)[order] + eye.shift + rng.normal(0, TRACKER_ERROR, (length, 2))
    return xy, np.concatenate(salience)[order]


def _score(eye: Eye, role: Role, rng: np.random.Generator) -> int:
    """0 (surely healthy) to 100, from the worst clock hour as the reader perceives it, and never from the label."""
    hours = panels.clock_hours(eye)
    thinning = 1 - (hours.um / hours.norm_um).min() + rng.normal(0, role.misjudgement)
    return round(50 + 50 * np.tanh((thinning - SUSPICIOUS_THINNING) / 0.2))
