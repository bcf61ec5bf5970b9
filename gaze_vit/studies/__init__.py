"""`gaze-vit study`: cross-validating recipes against their controls. `conduct.py` shows how the parts fit together."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
