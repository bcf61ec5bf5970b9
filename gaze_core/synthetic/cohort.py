"""Who is in the cohort: each eye's diagnosis, defects and harmless quirks.

Angles are in degrees around the optic disc: 0 points at the fovea, positive is superior, ±180 is nasal.
"""

from dataclasses import dataclass

import numpy as np

GLAUCOMA_SHARE = 121 / 185
HEALTHY_PATIENTS = 5  # Even a tiny cohort spreads its healthy eyes this far, so that it can be split by patient.
STAGES = {  # severity: (share of glaucoma, range of the main defect's depth)
    "mild": (0.35, (0.12, 0.4)),
    "moderate": (0.4, (0.4, 0.6)),
    "severe": (0.25, (0.6, 0.8)),
}
MAX_SHIFT = 0.006


@dataclass(frozen=True)
class Defect:
    """A wedge of nerve fibre bundles that has lost the fraction `depth` of its thickness."""

    angle_deg: float
    half_width_deg: float
    depth: float


@dataclass(frozen=True)
class Eye:
    """Everything that decides one report."""

    patient: str
    side: str  # OD or OS
    severity: str  # "none" in a healthy eye
    defects: tuple[Defect, ...]
    thickness: float  # Relative to the norm.
    bundle_shift_deg: float  # Displaced bundles mimic arcuate defects on the probability map.
    shadow: tuple[complex, float] | None  # A floater: its centre and radius, in mm from the fovea.
    cup_ratio: float
    quality: int
    shift: tuple[float, float]  # Of the whole page, as a fraction of its width and height.
    texture_seed: int

    @property
    def label(self) -> str:
        return "healthy" if self.severity == "none" else "glaucoma"

    @property
    def image(self) -> str:
        return f"{self.patient}_{self.side}.png"


def draw_cohort(reports: int, rng: np.random.Generator) -> list[Eye]:
    """Patients with two eyes (the last has one if `reports` is odd), which tend to share their build and diagnosis."""
    patients = np.arange(reports) // 2
    risk, build, bundles = rng.normal(size=(3, reports))[:, patients] + 0.35 * rng.normal(size=(3, reports))
    healthy = reports - round(GLAUCOMA_SHARE * reports)
    order = np.argsort(risk)
    better_eyes = order[np.sort(np.unique(patients[order], return_index=True)[1])]
    risk[better_eyes[: min(healthy, HEALTHY_PATIENTS)]] = -np.inf
    ill = np.argsort(risk)[healthy:]
    severity = np.full(reports, "none", dtype=object)
    bounds = np.cumsum([share for share, _ in STAGES.values()])
    severity[ill] = np.array(list(STAGES))[np.searchsorted(bounds, (np.arange(len(ill)) + 0.5) / len(ill))]
    return [
        _draw_eye(f"SYN{patients[i] + 1:04d}", ("OD", "OS")[i % 2], str(severity[i]), build[i], bundles[i], rng)
        for i in range(reports)
    ]


def _draw_eye(patient: str, side: str, severity: str, build: float, bundles: float, rng: np.random.Generator) -> Eye:
    pole = rng.choice([-1, 1], p=[0.62, 0.38])  # Glaucoma favours the inferior pole.
    if severity == "none":
        depth = 0.0
        defects = [Defect(pole * rng.uniform(52, 95), rng.uniform(11, 24), rng.uniform(0.15, 0.4))]
        defects = defects if rng.random() < 0.33 else []  # A harmless look-alike.
    else:
        depth = rng.uniform(*STAGES[severity][1])
        defects = [Defect(pole * rng.uniform(52, 84), rng.uniform(10, 18) + 22 * depth, depth)]
        if rng.random() < 1.2 * depth:
            second = depth * rng.uniform(0.45, 0.95)
            defects.append(Defect(-pole * rng.uniform(55, 88), rng.uniform(9, 16) + 22 * second, second))
    shadow = (complex(rng.uniform(-2.5, 6.5), rng.uniform(-3.5, 3.5)), rng.uniform(0.4, 0.9))
    return Eye(
        patient=patient,
        side=side,
        severity=severity,
        defects=tuple(defects),
        thickness=float(1 + 0.055 * build - 0.18 * depth),
        bundle_shift_deg=float(5 * bundles),
        shadow=shadow if rng.random() < 0.2 else None,
        cup_ratio=float(np.clip(rng.normal(0.42 + 0.45 * depth, 0.1), 0.15, 0.92)),
        quality=int(rng.integers(45, 76)),
        shift=(rng.uniform(-MAX_SHIFT, MAX_SHIFT), rng.uniform(-MAX_SHIFT, MAX_SHIFT)),
        texture_seed=int(rng.integers(2**63)),
    )
