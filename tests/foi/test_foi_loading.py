import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageClassification, pipeline

from foi_vit import FOIViTConfig, FOIViTForImageClassification, image_processor

WITHOUT_OUR_PACKAGES = """
import json, sys
sys.modules.update(dict.fromkeys(["foi_vit", "oga_vit", "gaze_core", "gaze_vit"]))  # Importing one now fails.
from PIL import Image
from transformers import pipeline

for folder in sys.argv[2:]:
    classify = pipeline("image-classification", folder, trust_remote_code=True)
    inputs = classify.image_processor(Image.open(sys.argv[1]), return_tensors="pt")
    print(json.dumps([classify.model(**inputs).logits.tolist(), classify(sys.argv[1])]))
"""


@pytest.fixture(scope="module")
def picture(tmp_path_factory):
    path = tmp_path_factory.mktemp("picture") / "report.png"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(37, 61, 3), dtype=np.uint8)).save(path)
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory, picture):
    """The folder and the logits of a FOI-ViT and of a control."""
    found = []
    for scanpath in ([[0, 0], [3, 5], [1, 2], [3, 5]], None):
        torch.manual_seed(0)
        sizes = {"image_size": (16, 24), "patch_size": 4, "hidden_size": 16, "head_dim": 4, "intermediate_size": 8}
        config = FOIViTConfig(scanpath=scanpath, id2label={0: "healthy", 1: "glaucoma"}, **sizes)
        model, processor = FOIViTForImageClassification(config).eval(), image_processor(config)
        folder = tmp_path_factory.mktemp("modèle sauvé")
        model.save_pretrained(folder)
        processor.save_pretrained(folder)
        found.append((folder, model(**processor(Image.open(picture), return_tensors="pt")).logits.detach()))
    return found


def assert_same_answer(answer, logits):
    expected = dict(zip(("healthy", "glaucoma"), logits.softmax(-1)[0].tolist(), strict=True))
    assert {row["label"]: row["score"] for row in answer} == pytest.approx(expected, abs=1e-6)


def test_the_auto_classes_and_the_pipeline_load_both_models(saved, picture):
    for folder, logits in saved:
        assert type(AutoModelForImageClassification.from_pretrained(folder)) is FOIViTForImageClassification
        assert_same_answer(pipeline("image-classification", str(folder))(str(picture)), logits)


def test_a_fresh_process_without_our_packages_gives_the_same_logits(saved, picture, tmp_path):
    command = [sys.executable, "-c", WITHOUT_OUR_PACKAGES, picture, *(folder for folder, _ in saved)]
    environment = os.environ | {"HF_MODULES_CACHE": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    for line, (_, logits) in zip(done.stdout.splitlines(), saved, strict=True):
        reloaded, answer = json.loads(line)
        torch.testing.assert_close(torch.tensor(reloaded), logits)
        assert_same_answer(answer, logits)


def test_a_new_head_is_initialised_and_the_rest_is_kept(saved):
    folder = saved[1][0]
    before = FOIViTForImageClassification.from_pretrained(folder).state_dict()
    after = FOIViTForImageClassification.from_pretrained(folder, num_labels=5, ignore_mismatched_sizes=True)
    for name, weight in after.state_dict().items():
        assert 0 < weight.abs().max() <= 16**-0.5 if "classifier" in name else torch.equal(weight, before[name])
