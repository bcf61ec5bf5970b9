"""How much of an export's gaze an import would lose, and whether that is too much to be meant."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from gaze_core.trackers.gaze import NO_IMAGE, NO_POSITION, OFF_IMAGE

MOST_UNDETECTED = 0.8
"""Saccades and noise keep many of a cheap tracker's samples out of every fixation."""
_CURES = {
    OFF_IMAGE: "Check --placement and --screen, any --units and --origin, and that the images were not resized.",
    NO_POSITION: "The tracker had lost the eye or the surface, so check the recording or leave the file out.",
    NO_IMAGE: "Check the times, marks or cells that name the images, and --ignore marks that stand for other screens.",
}
_EARLY = (
    "They precede their image's message. Give --onset trial if the image was up from the trial's start, or --onset "
    "message if it came with the message."
)
_UNDETECTED = "For a noisy tracker raise --dispersion, and check any --time_unit."


@dataclass
class Losses:
    """Counts of an export's rows. Those from a time when something else is known to have been shown are in none."""

    samples: bool = False
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    undetected: int = 0
    """Samples among the kept that are in no fixation."""
    early: bool = False
    """Some rows were dropped for preceding the message that names their image."""

    def count_undetected(self, times: np.ndarray, starts: np.ndarray, durations: np.ndarray) -> None:
        """Add the samples at `times` that lie outside one reading's fixations."""
        ends = np.append(-np.inf, starts + durations)[np.searchsorted(starts, times, side="right")]
        self.undetected += int((times > ends).sum())

    def cure(self) -> str:
        """What to do about the largest loss, or "" if there is none."""
        reason, number = max(self.dropped.items(), key=lambda item: item[1], default=("", 0))
        if self.undetected > number:
            return _UNDETECTED
        return "" if not number else _EARLY if reason == NO_IMAGE and self.early else _CURES.get(reason, "")

    def refusal(self, limit: float) -> str:
        """Why the import must stop, or "" if no more than the share `limit` is lost."""
        lost, total = self.dropped.total(), self.dropped.total() + self.kept
        if lost > limit * total:
            reasons = ", ".join(f"{number:,} {reason}" for reason, number in (+self.dropped).most_common())
            what = f"{'samples' if self.samples else 'fixations'} would be dropped: {reasons}"
        elif self.undetected > max(limit, MOST_UNDETECTED) * self.kept:
            lost, total, what = self.undetected, self.kept, "samples on images are in no fixation"
        else:
            return ""
        share = math.ceil(100 * lost / total + 1e-9) / 100
        return (
            f"{lost:,} of {total:,} {what}. {self.cure()} If the loss is meant, give --max_dropped {min(share, 1):g}."
        )
