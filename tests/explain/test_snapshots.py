import numpy as np
import pytest
import torch
from transformers import Trainer, TrainerCallback, TrainingArguments

from gaze_core.errors import GazeError
from oga_vit.snapshots import SNAPSHOTS_FILE, AttentionSnapshots, read_snapshots

HEATMAP = torch.tensor([[0.25, 0.75], [0.0, 0.0]])


class Line(torch.nn.Linear):
    def forward(self, x):
        return {"loss": super().forward(x).square().mean()}


class StepTrainer(Trainer):
    """Its maps hold the step at which they were taken."""

    def attention_maps(self, pixels):
        step = np.full((2, 2), self.state.global_step)
        return step, -step


class Crash(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        if state.global_step == 13:
            raise KeyboardInterrupt


def trainer(folder, steps=20):
    args = TrainingArguments(folder, max_steps=steps, save_steps=10, use_cpu=True, disable_tqdm=True, report_to=[])
    made = StepTrainer(Line(1, 1), args, train_dataset=[{"x": torch.ones(1)}] * 8)
    made.add_callback(AttentionSnapshots(made.attention_maps, {"pixel_values": None, "heatmap": HEATMAP}, folder))
    return made


def steps(folder):
    return [shot["step"] for shot in read_snapshots(folder)["snapshots"]]


def test_a_resumed_run_records_what_an_unbroken_one_does(tmp_path):
    trainer(tmp_path / "whole").train()
    whole = read_snapshots(tmp_path / "whole")
    assert whole["heatmap"] == HEATMAP.tolist()
    assert [(s["step"], s["marginal"][0][0], s["class_token"][0][0]) for s in whole["snapshots"]] == [
        (step, step, -step) for step in (0, 2, 6, 12, 20)
    ]
    broken = trainer(tmp_path / "broken")
    broken.add_callback(Crash())
    with pytest.raises(KeyboardInterrupt):
        broken.train()
    trainer(tmp_path / "broken").train(resume_from_checkpoint=True)
    assert read_snapshots(tmp_path / "broken") == whole


def test_a_new_run_replaces_the_old_record(tmp_path):
    trainer(tmp_path).train()
    trainer(tmp_path, steps=1).train()
    assert steps(tmp_path) == [0, 1]


@pytest.mark.parametrize("text", ['{"version": 1', '{"version": 2}', "[]"])
def test_an_unreadable_record_is_named(tmp_path, text):
    assert read_snapshots(tmp_path) is None
    (tmp_path / SNAPSHOTS_FILE).write_text(text)
    with pytest.raises(GazeError, match=SNAPSHOTS_FILE):
        read_snapshots(tmp_path)
