"""Add an eye tracker's exports to a data folder.

Pupil Core and Neon, Tobii, EyeLink, Gazepoint, SMI, iMotions, PsychoPy, jsPsych, BIDS, REFLACX and EGD-CXR are
recognised by their headers, and --columns describes any other table. Importing a file again changes nothing; with other
flags, it corrects its rows.
"""

import argparse
import sys
from dataclasses import fields
from typing import Any

from gaze_core.trackers.options import MILLISECONDS, ONSETS, ORIGINS, ROLES, UNITS, Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("exports", metavar="EXPORT", nargs="+", help="exported files, or folders to search for them")
    parser.add_argument("--data", metavar="DIR", required=True, help="the data folder, with its images under images/")
    add = parser.add_argument_group("who saw which image, where the export does not say").add_argument
    add("--image", metavar="NAME", help="the one image that was shown")
    add("--reader", metavar="NAME", help="the one person who looked")
    add("--pattern", help="where the names stand in the path, such as '{reader}/{image}.csv' or '{reader}/exports'")
    add("--times", metavar="TABLE", help="a table of start, end and image on the export's clock; reader or file too")
    add("--image_column", metavar="NAME", help="the trial variable or annotation column that names the image")
    add("--names", metavar="TABLE", help="a table of name and image, if images were renamed after the experiment")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--ignore", metavar="NAME", help="stimuli that are not under images/, such as 'cross*'", **several)
    add = parser.add_argument_group("where the image stood, where the export does not say").add_argument
    add("--screen", metavar="WxH", help="the screen or surface in pixels, such as 1920x1080")
    add(
        "--placement",
        metavar="fit|fill|center|L,T,W,H",
        help="as large as fits, stretched over all, centred at its own size, or a box from the screen's top left in "
        "pixels or fractions",
    )
    add = parser.add_argument_group("any other table").add_argument
    add("--columns", metavar="ROLE=COLUMN", help=f"roles: {', '.join(ROLES)}; time marks raw samples", **several)
    # Options checks the value, so that degrees and centimetres are refused with their cure.
    add("--units", metavar=f"{{{','.join(UNITS)}}}", help="of x and y; the last three are PsychoPy's, from the centre")
    add("--origin", choices=ORIGINS, help="where x and y are 0; from the centre, y points up or down")
    add("--time_unit", choices=MILLISECONDS, help="of start, end, duration and time")
    add = parser.add_argument_group("going on where the import refuses").add_argument
    add(
        "--max_dropped",
        type=float,
        default=Options.max_dropped,
        metavar="SHARE",
        help="how much of an export's gaze may be dropped, from 0 to 1 (default: %(default)s)",
    )
    add("--onset", choices=ONSETS, help="EyeLink: the image came with its message, or was there from the trial's start")
    add("--stretched", action="store_true", help="the files under images/ were resized to another shape, not cropped")
    add("--trust_flags", action="store_true", help="the flags are right, whatever the export records or suggests")
    add = parser.add_argument_group("raw samples (needs the extra 'detect')").add_argument
    add(
        "--dispersion",
        type=float,
        default=Options.dispersion,
        help="a fixation's largest width plus height, as a fraction of the image's longer side (default: %(default)s)",
    )
    add(
        "--min_duration_ms",
        type=float,
        default=Options.min_duration_ms,
        help="shortest fixation (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    from gaze_core.trackers.importing import import_exports

    print(import_exports(args.exports, args.data, **{flag.name: getattr(args, flag.name) for flag in fields(Options)}))
    print("Run `gaze-vit check` on the folder to see the gaze over the images.", file=sys.stderr)
