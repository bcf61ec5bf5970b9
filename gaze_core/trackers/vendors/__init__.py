"""One module a vendor. Each lists its `FORMATS`, and is found without being named anywhere."""

import importlib
import pkgutil
from functools import cache

from gaze_core.trackers.gaze import Format


@cache
def known_formats() -> list[Format]:
    """Every vendor's formats."""
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return [kind for module in modules for kind in module.FORMATS]
