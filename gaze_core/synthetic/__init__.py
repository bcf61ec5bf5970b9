"""Synthetic glaucoma OCT reports with simulated readers, so that everything runs with no private data."""

from gaze_core.synthetic.folder import synthesize

__all__ = ["synthesize"]
