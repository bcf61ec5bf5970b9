"""A Trainer that notes its settings, counts and private names, for the card and for the check before an upload."""

from dataclasses import MISSING, fields
from enum import Enum
from pathlib import Path
from typing import Any

from transformers import Trainer

from gaze_core.data.builder import as_cohort
from gaze_core.data.cohort import Case
from gaze_core.data.splits import part_counts
from gaze_core.hub.leaks import names_in_cases
from gaze_core.hub.model_facts import shareable
from gaze_core.hub.run_record import RunRecord, remember_names, result_digests

_ALWAYS = ("alpha", "learning_rate", "num_train_epochs", "per_device_train_batch_size", "seed")
_OF_THE_MACHINE = ("use_cpu", "remove_unused_columns", "local_rank", "do_eval", "disable_tqdm", "report_to", "debug")


class RecordedRuns(Trainer):
    _earlier_results: dict[str, str] | None = None

    def train(self, *args: Any, **kwargs: Any) -> Any:
        self._earlier_results = result_digests(Path(self.args.output_dir))
        return super().train(*args, **kwargs)

    def record_run(self, folder: Path | None = None) -> None:
        """Write the record into a model's folder. A trainer that has not trained knows nothing of its weights."""
        if not self.state.global_step:
            return
        folder = folder or Path(self.args.output_dir)
        counts: dict[str, int] = {}
        cases: list[Case] = []
        for part, dataset in (("train", self.train_dataset), ("validation", self.eval_dataset)):
            if (cohort := as_cohort(dataset)) is not None:
                cases += cohort.cases
                counts |= part_counts(part, cohort)
                if part == "train":
                    counts["train_images_with_gaze"] = int(cohort.has_gaze.sum())
        RunRecord(self._settings(), counts, self._earlier_results or {}).write(folder)
        remember_names(folder, names_in_cases(cases))

    def _settings(self) -> dict[str, Any]:
        """The main settings, and the others that differ from their defaults."""
        settings = {"method": "oga"} if hasattr(self.args, "alpha") else {}
        for field in fields(self.args):
            value = getattr(self.args, field.name)
            is_set = field.default is not MISSING and value != field.default and field.name not in _OF_THE_MACHINE
            if field.init and (is_set or field.name in _ALWAYS):
                settings[field.name] = value.value if isinstance(value, Enum) else value
        start = self.accelerator.unwrap_model(self.model).config.name_or_path
        return shareable(settings) | ({"model_name_or_path": start} if start else {})
