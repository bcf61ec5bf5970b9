"""`python -m gaze_vit`, which is also how `accelerate launch -m gaze_vit` starts a command."""

from gaze_vit.cli import main

raise SystemExit(main())
