"""A check's result as one page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from gaze_core.outputs import OutputFolder
from gaze_vit.checking import counts, findings, gallery
from gaze_vit.checking.result import CheckResult
from gaze_vit.pages import write_page

_PAGE, _TITLE = "report.html", "Data check"
_MAX_ROWS, _MAX_PICTURED_COPIES = 500, 40


@contextmanager
def claiming_page(output_dir: Path) -> Iterator[Path]:
    """Where the page will go. An earlier check's page is removed now, so that a failed run leaves no stale one."""
    folder = OutputFolder(output_dir)
    with folder.held():
        for page in folder.own_files("check", {_PAGE: f"<title>{_TITLE}: "}):
            page.unlink()
        yield folder.path / _PAGE


def write_report(result: CheckResult, name: str, shown: Sequence[str]) -> None:
    """Write `result.report`, with scanpaths over the images whose ids are `shown`."""
    cohort, alignment = result.cohort, result.alignment
    agreement = defaultdict(list)
    for reading, value in alignment.cc.items():
        agreement[reading.reader].append(value)
    flagged = [(case, reading) for case in cohort.cases for reading in case.readings if reading in alignment.readings]
    write_page(
        result.report,
        Path(__file__).with_name("report.html"),
        title=f"{_TITLE}: {name}",
        holds_images=True,
        holds_ids=True,
        synthetic=cohort.synthetic,
        result=result,
        cohort=cohort,
        alignment=alignment,
        verdict=findings.verdict(result.findings),
        totals=counts.totals(cohort.cases),
        classes=counts.by_class(cohort),
        patients=counts.by_patient(cohort) if cohort.names_patients else [],
        readers=counts.by_reader(cohort),
        reader_cc={reader: fmean(values) for reader, values in agreement.items()},
        flagged=flagged,
        cards=list(gallery.cards(cohort, shown, alignment)),
        reader_cards=list(gallery.reader_cards(cohort, alignment)),
        copy_pictures=[
            [gallery.small_picture(case) for case in (copies.cases[0], copies.cases[-1])]
            for copies in result.copies[:_MAX_PICTURED_COPIES]
        ],
        max_rows=_MAX_ROWS,
        max_drawn=gallery.MAX_DRAWN_FIXATIONS,
    )
