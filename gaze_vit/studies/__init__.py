"""`gaze-vit study`: cross-validating recipes against their controls. `running.py` shows how the parts fit together."""
