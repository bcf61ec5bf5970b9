"""What a check found, and its text for the terminal."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gaze_core.data.cohort import Cohort
from gaze_core.data.scanpaths import Funnel
from gaze_vit.checking import counts
from gaze_vit.checking.alignment import Alignment
from gaze_vit.checking.duplicates import Copies
from gaze_vit.checking.findings import Finding, plural, verdict
from gaze_vit.checking.shortcuts import Shortcut

_MAX_CLASSES = 20


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult:
    """What `check` found. `cohort` is the usable part of the folder, and `positive` its positive class, if known."""

    cohort: Cohort
    positive: str | None
    findings: tuple[Finding, ...]
    alignment: Alignment
    funnel: Funnel
    copies: list[Copies]
    shortcuts: list[Shortcut]
    report: Path

    @property
    def ok(self) -> bool:
        """Whether the folder is free of faults."""
        return all(finding.level != "fault" for finding in self.findings)

    def __repr__(self) -> str:
        """The counts, the funnel and every finding."""
        cohort, totals = self.cohort, counts.totals(self.cohort.cases)
        patients = f" of {plural(totals['patients'], 'patient')}" if cohort.names_patients else ""
        lines = [f"{plural(totals['images'], 'synthetic image' if cohort.synthetic else 'image')}{patients}"]
        for row in counts.by_class(cohort)[:_MAX_CLASSES]:
            parts = "".join(f", {count} {part}" for part, count in row["parts"].items())
            positive = " (positive)" if row["name"] == self.positive else ""
            lines.append(f"{row['images']:>6}  {row['name']}{positive}{parts}")
        if len(cohort.classes) > _MAX_CLASSES:
            lines.append(f"        and {len(cohort.classes) - _MAX_CLASSES} more classes")
        if totals["readings"]:
            readers = sum(reader["readings"] > 0 for reader in counts.by_reader(cohort))
            lines.append(
                f"Gaze on {plural(totals['with_gaze'], 'image')}: {plural(totals['fixations'], 'fixation')} in "
                f"{plural(totals['readings'], 'reading')} by {plural(readers, 'reader')}"
            )
            if self.alignment.cc:
                lines.append(f"Agreement between readers: mean CC {np.mean(list(self.alignment.cc.values())):z.2f}")
            lines += ["Scanpaths for FOI-ViT", *self.funnel.lines()]
        lines += ["", *(f"{finding.level}: {finding.text}" for finding in self.findings)]
        return "\n".join([*lines, verdict(self.findings), f"Open {self.report}"])
