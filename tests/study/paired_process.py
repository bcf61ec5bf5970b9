"""`gaze-vit` for two processes, whose first fits wait for each other. Otherwise the quicker one might make them all."""

import os
import sys
import time
from pathlib import Path

from gaze_vit.cli import main
from gaze_vit.studies import fitting, report

meeting, make_fit = Path(sys.argv[1]), fitting.make_fit


def together(*arguments):
    (meeting / str(os.getpid())).touch()
    deadline = time.monotonic() + 120
    while len(list(meeting.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.02)
    return make_fit(*arguments)


fitting.make_fit, report.draw_figures = together, lambda *_: {}
sys.exit(main(sys.argv[2:]))
