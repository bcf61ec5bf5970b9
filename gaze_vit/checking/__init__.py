"""`gaze-vit check`: what a data folder holds, and whether its gaze lines up with its images."""

from gaze_vit.checking.checkup import Checkup, check
from gaze_vit.checking.findings import Finding

__all__ = ["Checkup", "Finding", "check"]
