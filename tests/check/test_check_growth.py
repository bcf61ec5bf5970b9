"""Work is counted in function calls and memory in traced bytes, which a busy machine does not change."""

import cProfile
import tracemalloc

import numpy as np
import pandas as pd
from folders import make_folder

from gaze_vit.checking import check, checks, gallery, thumbnails


def measure(folder, reports):
    """Calls, peak bytes and the page's bytes. The readers grow in number with the reports."""
    random, names = np.random.default_rng(0), [f"{n}.bmp" for n in range(reports)]
    rows = np.arange(reports * 20)
    x, y = random.normal([[0.3], [0.4]], 0.05, (2, len(rows))).round(3)
    gaze = pd.DataFrame({"image": rows // 20, "reader": rows // 10 % (reports // 20), "x": x, "y": y})
    labels = "image,label,patient,age\n" + "".join(f"{n},{n % 2},p{n // 2},{n % 41}\n" for n in range(reports))
    make_folder(folder, names, labels, fixations=gaze.to_csv(index=False))
    tracemalloc.start()
    with cProfile.Profile() as profile:
        found = check(folder, max_images=20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.ok
    assert len(found.cohort) == reports
    return np.array([sum(entry.callcount for entry in profile.getstats()), peak, found.report.stat().st_size])


def test_work_and_memory_grow_no_faster_than_the_reports_and_the_page_slower(tmp_path, monkeypatch):
    for module in (checks, gallery, thumbnails):
        monkeypatch.setattr(module, "CACHED_SIZE", (56, 56))  # Or the cache would take 200 MB.
    check(make_folder(tmp_path / "imports"))
    calls, memory, page = measure(tmp_path / "large", 1000) / measure(tmp_path / "small", 250)
    assert calls < 4.2
    assert memory < 4.2
    assert page < 3
