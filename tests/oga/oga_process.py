"""A training in a process of its own: oga_process.py FOLDER [STEP TO DIE AT]."""

import json
import os
import signal
import sys
from pathlib import Path

from oga_references import make_trainer
from tiny import tiny_model, tiny_rows
from transformers import TrainerCallback

ROWS = tiny_rows(14)
VARIED = {"optim": "adamw_torch", "learning_rate": 0.01, "patch_share": 0.5, "decoy_share": 0.3, "flip": True}
VARIED |= {"patch_by_mean": True, "refit_bias": True, "layer_decay": 0.8}
VARIED["adam_epsilon"] = 1e-4  # A key's bias has no gradient but rounding, which Adam would scale up to a whole step.


def resumable(folder):
    model = tiny_model(hidden_dropout_prob=0.1)
    return make_trainer(model, ROWS, folder, save_strategy="steps", save_steps=3, num_train_epochs=3, **VARIED)


def shared_out(folder, batch_size):
    settings = {"per_device_train_batch_size": batch_size, "gradient_accumulation_steps": 2, "logging_steps": 1}
    trainer = make_trainer(tiny_model(), ROWS, folder, ROWS[:11], alpha=0.3, **settings)
    trainer.train()
    trainer.evaluate()
    return trainer


class Kill(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        if state.global_step == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        doomed = resumable(sys.argv[1])
        doomed.add_callback(Kill())
        doomed.train()
    trained = shared_out(sys.argv[1], batch_size=2)
    trained.save_model()
    if trained.is_world_process_zero():
        Path(sys.argv[1], "log.json").write_text(json.dumps([trained.args.world_size, trained.state.log_history]))
