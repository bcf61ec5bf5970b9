"""The files of an output folder."""

from pathlib import Path

from gaze_core.data.tables import write_table
from gaze_core.work import progress
from gaze_vit.explanation.catalogue import FIGURE_FORMATS
from gaze_vit.explanation.figures import save_figure
from gaze_vit.explanation.page import write_report
from gaze_vit.explanation.results import Explanations

REPORT, TABLE = "report.html", "explained.csv"
OWN_FILES = {
    REPORT: "<title>What the model used",
    TABLE: "number,image,part,",
    "agreement.csv": "against,map,",
    "region_shares.csv": "group,region,",
    "faithfulness.csv": "map,deletion,",
    **{
        f"figures/explain-{name}.{kind}": r"Matplotlib|^%PDF-1.4\n%\xac\xdc"
        for name in ("[0-9]" * 4, "[0-9]" * 5, "[0-9]" * 6, "regions", "alignment")
        for kind in FIGURE_FORMATS
    },
}


def write_outputs(found: Explanations, folder: Path, figure_format: str | None) -> None:
    """The page goes first and comes last, so it marks a whole set of files."""
    tables = {
        TABLE: found.table.rename_axis("number").rename(lambda row: row + 1).reset_index(),
        "agreement.csv": found.agreement,
        "region_shares.csv": found.region_shares,
        "faithfulness.csv": None if found.faithfulness is None else found.faithfulness.reset_index(),
    }
    printed = folder / "figures"
    for name, table in tables.items():
        if table is not None:
            write_table(table, folder / name)
    if figure_format:
        printed.mkdir(exist_ok=True)
        for name, figure in found.figures().items():
            save_figure(figure, printed / f"explain-{name}.{figure_format}")
        # Numbered, since a figure goes into papers and an image's name may identify its patient.
        for number, one in enumerate(progress(found.images, "Writing figures"), 1):
            save_figure(one.figure(), printed / f"explain-{number:04}.{figure_format}")
    write_report(found, folder / REPORT)
