import json

from tiny import tiny_model

from gaze_vit.demo import demo


def test_the_demo_writes_every_page_that_it_names(tmp_path, capsys):
    tiny_model().save_pretrained(tmp_path / "tiny")
    folder = demo(tmp_path / "demo", reports=40, model_name_or_path=tmp_path / "tiny", num_train_epochs=1)
    named = [line.strip().partition(": ")[0] for line in capsys.readouterr().out.partition("Open:\n")[2].splitlines()]
    assert named == [
        str(folder / page) for page in ("check/report.html", "explain/report.html", "scanpath.png", "study/report.html")
    ]
    assert all((folder / page).stat().st_size > 10_000 for page in named)
    assert json.loads((folder / "oga" / "all_results.json").read_text())["synthetic_data"]
