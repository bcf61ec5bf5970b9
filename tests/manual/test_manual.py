"""The manual's snippets run, its commands have real flags, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from matplotlib import pyplot
from tiny import tiny_model
from transformers import ViTImageProcessorPil

import gaze_vit
from gaze_core.synthetic import synthesize
from gaze_vit.cli import build_parser
from gaze_vit.recipes.flags import parse_flags
from gaze_vit.recipes.recipe import NAMED, Recipe

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BACKBONES = {"google/vit-base-patch16-224-in21k": ("vit", 16), "facebook/dinov2-small": ("dinov2", 14)}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def with_blocks(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """What the pages take for given. Folders with the backbones' names stand in for the downloads."""
    folder = tmp_path_factory.mktemp("desk")
    synthesize(folder / "my-study", reports=24, size=(400, 200))
    for name, (kind, patch_size) in BACKBONES.items():
        tiny_model(kind, image_size=224, patch_size=patch_size, num_hidden_layers=2).save_pretrained(folder / name)
        ViTImageProcessorPil().save_pretrained(folder / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        gaze_vit.train("oga-fast", "my-study", "model", num_train_epochs=1)
    return folder


@with_blocks("python")
def test_python_snippets_run(page, desk, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)
    pyplot.close("all")
    assert names.keys() - {"__builtins__"}


@with_blocks("bash")
def test_commands_have_real_flags(page):
    recipes = [Recipe.load(path.stem).method_class for path in NAMED.glob("*.yaml")]
    for line in "".join(blocks(page, "bash")).replace("\\\n", " ").splitlines():
        line = re.sub(r".*\btrain_(oga|foi)\.py", r"gaze-vit train --recipe \1", line)
        if found := re.search(r"(?:^|\s)(?:gaze-vit|-m gaze_vit) ([^>|]*)", line.partition(" #")[0]):
            args, rest = build_parser().parse_known_args(shlex.split(found[1]))
            assert hasattr(args, "flags") or not rest, line
            parse_flags(rest, recipes)
        for script in re.findall(r"benchmarks/\w+\.py", line):
            assert (ROOT / script).exists(), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], anchor


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []
