"""Writing what a study found: the page, its tables and its figures."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gaze_core.data.tables import write_table
from gaze_core.files import replacing, write_file
from gaze_core.scores import SCORES
from gaze_vit.pages import figure_style, figure_uri, write_page
from gaze_vit.studies import prose
from gaze_vit.studies.curves import operating_points
from gaze_vit.studies.figures import draw_figures
from gaze_vit.studies.folder import RECORD
from gaze_vit.studies.latex import latex_table
from gaze_vit.studies.protocol import choice_text
from gaze_vit.studies.record import study_record
from gaze_vit.studies.results import Results
from gaze_vit.studies.subgroups import MIN_PATIENTS, subgroup_table
from gaze_vit.studies.verdict import Answer, answers, compare, comparison_table, papers_tests


@dataclass(frozen=True)
class Study:
    """A finished study: the verdict on each gaze method, its tables, how many fits `failed`, and its `page`."""

    answers: list[Answer]
    summary: pd.DataFrame
    comparisons: pd.DataFrame
    caption: str
    failed: int
    page: Path

    def __str__(self) -> str:
        verdict = [line for answer in self.answers for line in (answer.headline, answer.detail, "")]
        shown = self.summary[["recipe", "auroc", "auroc_low", "auroc_high", "f1", "precision", "recall", "folds"]]
        failures = [f"{self.failed} fits failed: see folds.csv. Run the same command to retry them."] * bool(
            self.failed
        )
        return "\n".join([*verdict, shown.to_string(index=False, float_format="%.3f"), "", self.caption, *failures])


def write_report(results: Results, cautions: list[str], digest: str, folder: Path) -> Study:
    """Write every output into `folder`, the page last."""
    record, comparisons = study_record(results, digest), compare(results)
    verdict = answers(results, comparisons)
    subgroups, every_pair = subgroup_table(results), papers_tests(results)
    planned = comparison_table(comparisons, results.endpoint)
    tables = {"summary": results.summary, "folds": results.fit_table(), "predictions": results.predictions()}
    tables |= {"comparisons": planned, "subgroups": subgroups, "mann_whitney": every_pair}
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    texts = {"summary.tex": latex_table(results, prose.caption(results))}
    texts[RECORD] = json.dumps(record, indent=1, default=str, ensure_ascii=False)
    for name, text in texts.items():
        write_file(folder / name, text)
    with figure_style():
        figures = draw_figures(results, comparisons)
        for name, figure in figures.items():
            with replacing(folder / f"{name}.pdf") as partial:
                figure.savefig(partial, metadata={"CreationDate": None})
            figure.set_layout_engine("none")  # The layout is the dear part, and the page's copy keeps this one.
    page = write_page(
        folder / "report.html",
        Path(__file__).with_name("report.html"),
        title="Did gaze help?",
        holds_images=False,
        holds_ids=bool(results.failures),  # An error may name a file.
        synthetic=results.cohort.synthetic,
        answers=verdict,
        comparisons=comparisons,
        cautions=cautions,
        optimistic=prose.OPTIMISTIC,
        caption=prose.caption(results),
        methods=prose.methods_paragraph(results, comparisons, record["versions"]),
        scores=SCORES,
        rows=list(zip(results.conditions, results.summary.to_dict("records"), strict=True)),
        figures={name: figure_uri(figure) for name, figure in figures.items()},
        many_classes=results.positive is None,
        readers=len(operating_points(results.cohort, results.positive)),
        subgroups=[rows.to_dict("records") for _, rows in subgroups.groupby(["column", "group"], sort=False)],
        min_patients=MIN_PATIENTS,
        papers_tests=papers_tests(results, [(c.method, str(c.control.condition)) for c in comparisons]).to_dict(
            "records"
        ),
        failures=results.failures,
        choice_text=choice_text,
        fit_count=len(results.fits.outcomes),
        fold_count=len(results.folds),
        record=record,
    )
    return Study(verdict, results.summary, planned, prose.caption(results), len(results.failures), page)
