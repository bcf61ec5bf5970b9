"""`gaze-vit check`: what a data folder holds, and whether its gaze lines up with its images."""

from gaze_vit.checking.checks import check
from gaze_vit.checking.findings import Finding
from gaze_vit.checking.result import CheckResult

__all__ = ["CheckResult", "Finding", "check"]
