"""A check's result as text for the terminal."""

from typing import TYPE_CHECKING

import numpy as np

from gaze_vit.checking import counts
from gaze_vit.checking.findings import plural, verdict

if TYPE_CHECKING:
    from gaze_vit.checking.checkup import Checkup

_MAX_CLASSES = 20


def summarize(checkup: "Checkup") -> str:
    """The counts, the funnel and every finding."""
    cohort, totals = checkup.cohort, counts.totals(checkup.cohort.cases)
    patients = f" of {plural(totals['patients'], 'patient')}" if counts.names_patients(cohort) else ""
    lines = [f"{plural(totals['images'], 'synthetic image' if cohort.synthetic else 'image')}{patients}"]
    for row in counts.by_class(cohort)[:_MAX_CLASSES]:
        parts = "".join(f", {count} {part}" for part, count in row["parts"].items())
        positive = " (positive)" if row["name"] == checkup.positive else ""
        lines.append(f"{row['images']:>6}  {row['name']}{positive}{parts}")
    if len(cohort.classes) > _MAX_CLASSES:
        lines.append(f"        and {len(cohort.classes) - _MAX_CLASSES} more classes")
    if totals["readings"]:
        readers = sum(reader["readings"] > 0 for reader in counts.by_reader(cohort))
        lines.append(
            f"Gaze on {plural(totals['with_gaze'], 'image')}: {plural(totals['fixations'], 'fixation')} in "
            f"{plural(totals['readings'], 'reading')} by {plural(readers, 'reader')}"
        )
        if checkup.alignment.cc:
            lines.append(f"Agreement between readers: mean CC {np.mean(list(checkup.alignment.cc.values())):z.2f}")
        lines += ["Scanpaths for FOI-ViT", *checkup.funnel.lines()]
    lines += ["", *(f"{finding.level}: {finding.text}" for finding in checkup.findings)]
    return "\n".join([*lines, verdict(checkup.findings), f"Open {checkup.report}"])
