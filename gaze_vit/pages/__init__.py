"""The look that every page shares, and writing a page as one offline file."""

from gaze_vit.pages.pictures import HEAT_COLOURS, PALETTE, figure_style, figure_uri, image_uri
from gaze_vit.pages.writing import write_page

__all__ = ["HEAT_COLOURS", "PALETTE", "figure_style", "figure_uri", "image_uri", "write_page"]
