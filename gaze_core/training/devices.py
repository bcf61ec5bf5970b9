"""The device that a command runs its model on."""

import logging

import torch

from gaze_core.errors import GazeError

log = logging.getLogger(__name__)


def best_device(use_cpu: bool = False) -> torch.device:
    found = None if use_cpu else torch.accelerator.current_accelerator(check_available=True)
    return found or torch.device("cpu")


def announced(device: torch.device) -> torch.device:
    """Say which device is used. A GPU that this PyTorch has no code for is refused."""
    if device.type == "cuda":
        try:
            torch.ones(1, device=device).add(1).item()
        except RuntimeError as error:
            if "no kernel image" not in str(error):
                raise
            raise GazeError(
                f"PyTorch {torch.__version__} has no code for the {device_name(device)}. Install a build for that GPU "
                "from pytorch.org, or pass --use_cpu."
            ) from error
    log.info("Device: %s", device_name(device))
    return device


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
