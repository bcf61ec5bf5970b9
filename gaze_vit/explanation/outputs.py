"""The files of an output folder."""

import re
from pathlib import Path

from tqdm.auto import tqdm

from gaze_core.data.tables import write_table
from gaze_core.errors import GazeError
from gaze_vit.explanation.catalogue import FIGURE_FORMATS
from gaze_vit.explanation.figures import save_figure
from gaze_vit.explanation.page import write_report
from gaze_vit.explanation.results import Explanations

REPORT, TABLE = "report.html", "explained.csv"
_FIGURE = re.compile(rf"explain-(\d{{4,}}|regions|alignment)\.({'|'.join(FIGURE_FORMATS)})")


def require_replaceable(folder: Path) -> None:
    """Refuse a folder whose page is no explanation: `check` and `study` give theirs the same name."""
    if (folder / REPORT).exists() and not (folder / TABLE).exists():
        raise GazeError(f"--output_dir {folder} holds a {REPORT} that explain did not write. Name another folder.")


def write_outputs(found: Explanations, folder: Path, figure_format: str | None) -> None:
    """Replace all that an earlier run left. The page goes first and comes last, so it marks a whole set of files."""
    tables = {
        TABLE: found.table.rename_axis("number").rename(lambda row: row + 1).reset_index(),
        "agreement.csv": found.agreement,
        "region_shares.csv": found.region_shares,
        "faithfulness.csv": None if found.faithfulness is None else found.faithfulness.reset_index(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    printed = folder / "figures"
    earlier = [path for path in printed.glob("explain-*") if _FIGURE.fullmatch(path.name)]
    for path in (folder / REPORT, *(folder / name for name in tables), *earlier):
        path.unlink(missing_ok=True)
    for name, table in tables.items():
        if table is not None:
            write_table(table, folder / name)
    if figure_format:
        printed.mkdir(exist_ok=True)
        for name, figure in found.figures().items():
            save_figure(figure, printed / f"explain-{name}.{figure_format}")
        # Numbered, since a figure goes into papers and an image's name may identify its patient.
        for number, one in enumerate(tqdm(found, "Writing figures", unit="image", delay=2, leave=False), 1):
            save_figure(one.figure(), printed / f"explain-{number:04}.{figure_format}")
    write_report(found, folder / REPORT)
