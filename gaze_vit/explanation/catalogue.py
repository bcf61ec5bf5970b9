"""The maps on offer, in words. Nothing heavy is imported here, so that the command's help is quick."""

from typing import NamedTuple


class About(NamedTuple):
    title: str
    meaning: str
    needs: str = "a classifier that reads a class token"


MAPS = {
    "relevance": About("Relevance", "Attention in every layer, kept where it speaks for the predicted class."),
    "rollout": About("Rollout", "Attention followed through every layer, whatever it does to the prediction."),
    "class_token": About("Class token", "Where the token that the classifier reads looks, in the last layer."),
    "marginal": About(
        "Marginal map",
        "Where all tokens look in the last layer. OGA trains it to match gaze, so it can do so while the decision "
        "rests on other places.",
        "attention",
    ),
    "integrated_gradients": About(
        "Integrated gradients",
        "What each place adds to the predicted class as the image fades in from a blank one.",
        "a transformer whose classifier reads no class token",
    ),
    "grad_cam": About("Grad-CAM", "What each place adds to the predicted class in the last layer.", "a ResNet"),
}
PART_TITLES = {
    "test": "test image",
    "new": "new image",
    "validation": "validation image",
    "train": "training image",
    "left_out": "image that the run left out",
    "unknown": "may be a training image",
}
HELD_OUT = ("test", "new")
PARTS = ("train", "validation", "test", "new")
FIGURE_FORMATS = ("pdf", "png", "svg")
FAITHFULNESS_IMAGES = 30
