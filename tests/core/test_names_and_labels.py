import pytest

from gaze_core.data.labels import class_names, positive_index
from gaze_core.data.names import ImageIndex, list_images
from gaze_core.errors import GazeError

FILES = ["007.png", "Mu\u0308ller OD.PNG", "left/scan.png", "right/scan.png", "deep/er/only.jpg", "v1.2.tif"]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for name in [*FILES, "._007.png", ".trash/only.jpg", "Thumbs.db"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return ImageIndex(folder)


def test_hidden_files_and_other_formats_are_no_images(index):
    assert set(index.paths) == set(FILES)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        *((name, "007.png") for name in ("007.png", "007", "7", "7.0", "./007.png", "images/007.png")),
        ("müller  od.png", FILES[1]),
        ("only", "deep/er/only.jpg"),
        ("v1.2", "v1.2.tif"),
        ("left\\scan.png", "left/scan.png"),
        ("C:\\Study\\right\\scan.png", "right/scan.png"),
        ("D:\\stimuli\\only.jpg", "deep/er/only.jpg"),
    ],
)
def test_a_name_finds_its_image(index, name, image):
    assert index.resolve(name) == image


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("scan", "could be left/scan.png or right/scan.png"),
        ("onyl.jpg", "Did you mean 'deep/er/only.jpg'"),
        ("only.png", "Did you mean"),
        ("left/only.jpg", "there is no image"),
        ("70", "there is no image"),
        ("zzzzzz", "Add the file"),
    ],
)
def test_a_doubtful_name_is_never_guessed(index, name, message):
    with pytest.raises(GazeError, match=message):
        index.resolve(name)


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    for name in ("images", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere" / "a.png").touch()
    (tmp_path / "images" / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "images")
    assert list_images(tmp_path / "images")[0] == [tmp_path / "images" / "link" / "a.png"]


def test_spellings_of_a_label_are_one_class():
    assert class_names(["Glaucoma ", "glaucoma", "glaucoma", "glaucoma.", "healthy"]) == ("healthy", "glaucoma")
    assert class_names(["10", "2.0", "2", "1"]) == ("1", "2", "10")


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("healthy", "glaucoma"), ("0", "1"), ("No", "Yes"), ("normal", "AMD"), ("non-POAG", "POAG"), ("-1", "1")]
    + [(f"{word}tumor", "tumor") for word in ("no", "non", "not ", "no_")],
)
def test_the_positive_class_does_not_depend_on_order(negative, positive):
    assert positive_index([negative, positive]) == 1
    assert positive_index([positive, negative]) == 0
    assert class_names([positive, negative]) == (negative, positive)


@pytest.mark.parametrize("classes", [("cat", "dog"), ("1", "2"), ("healthy", "normal")])
def test_an_unclear_positive_class_must_be_named(classes):
    with pytest.raises(GazeError, match="--positive_label"):
        positive_index(classes)
    assert positive_index(classes, classes[0].upper()) == 0
    with pytest.raises(GazeError, match="Name one of them"):
        positive_index(classes, "other")
