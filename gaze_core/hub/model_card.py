"""The model card, filled from what a model folder holds."""

import logging
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from gaze_core.files import write_file
from gaze_core.hub.cards import CARD, UNNAMED_REPO, is_edited, render_card
from gaze_core.hub.model_facts import ModelFacts
from gaze_core.scores import SCORES

METRICS = {
    "accuracy": "Accuracy",
    **{key: name[0].upper() + name[1:] for key, name in SCORES.items()},
    "recall": "Recall (sensitivity)",
    "brier": "Brier score (lower is better)",
    "gaze_cc": "Correlation of gaze with the marginal attention map",
    "class_token_gaze_cc": "Correlation of gaze with the class token's attention",
}
_OWN_TAGS = ("gaze-vit", "eye-tracking", "synthetic-data")

log = logging.getLogger(__name__)


def write_model_card(folder: Path, metadata: dict[str, Any] | None = None) -> None:
    """Write the folder's README.md, unless somebody has edited it. `metadata` adds to its header: a `license`, say."""
    path = folder / CARD
    if path.is_file() and is_edited(path.read_bytes()):
        log.warning("Kept the edited card %s. Check that it still describes this model, or delete it.", path)
        return
    write_file(path, model_card(ModelFacts.read(folder), metadata=metadata))


def model_card(facts: ModelFacts, repo_id: str = UNNAMED_REPO, metadata: dict[str, Any] | None = None) -> bytes:
    """The card for a model that stands at `repo_id`."""
    config, results = facts.config, facts.results
    metrics = [
        {"type": key, "name": name, "value": round(results[f"test_{key}"], 4), "interval": _interval(results, key)}
        for key, name in METRICS.items()
        if f"test_{key}" in results
    ]
    counts = [
        (part, int(results[f"{part}_images"]), int(results.get(f"{part}_patients", 0)))
        for part in ("train", "validation", "test")
        if results.get(f"{part}_images")
    ]
    title = "Gaze-ViT classifier" if repo_id == UNNAMED_REPO else repo_id.rpartition("/")[2]
    return render_card(
        "model.md",
        _header(facts, title, metrics, facts.card_metadata | (metadata or {})),
        title=title,
        repo_id=repo_id,
        method=facts.method_lines,
        config=config,
        classes=list((config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}).values()),
        base_model=facts.base_model,
        has_unnamed_base=facts.has_unnamed_base,
        recipe=facts.recipe,
        metrics=metrics,
        counts=counts,
        is_own_split="test_images" in results,
        images_with_gaze=results.get("train_images_with_gaze"),
    )


def _interval(results: dict[str, float], key: str) -> str:
    low, high = results.get(f"test_{key}_low"), results.get(f"test_{key}_high")
    return "" if low is None or high is None else f"{low:.3f} to {high:.3f}"


def _header(facts: ModelFacts, title: str, metrics: list[dict[str, Any]], chosen: dict[str, Any]) -> ModelCardData:
    synthetic = bool(facts.config.get("synthetic_data"))
    tags = chosen.get("tags") or []
    tags = [tag for tag in ([tags] if isinstance(tags, str) else tags) if tag not in _OWN_TAGS]
    data = "synthetic" if synthetic else "private"
    results = [
        EvalResult(
            "image-classification",
            data,
            f"Held-out {data} images",
            one["type"],
            one["value"],
            metric_name=one["name"],
            dataset_split="test",
        )
        for one in metrics
    ]
    return ModelCardData(
        library_name="transformers",
        pipeline_tag="image-classification",
        base_model=facts.base_model,
        tags=["gaze-vit", "eye-tracking", *["synthetic-data"] * synthetic, *tags],
        model_name=title if results else None,
        eval_results=results or None,
        license=chosen.get("license"),
        language=chosen.get("language"),
        datasets=chosen.get("datasets"),
    )
