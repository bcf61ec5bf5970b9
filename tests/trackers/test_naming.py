"""The ways in which experiment software names the image, and the moments at which it does."""

import pytest
from lookalikes import CORE, data_folder, gaze_of, save, stored

from gaze_core.errors import GazeError
from gaze_core.trackers.importing import import_exports

NAMES = ("a.png", "b.png", "c.png")
EACH = [(name, 0.1 * (2 * n + k + 1), 0.5) for n, name in enumerate(NAMES) for k in (0, 1)]
RIGHT = [(name, round(x, 3), y) for name, x, y in EACH]
LOAD = "!V IMGLOAD FILL {}"


@pytest.fixture
def data(tmp_path):
    return data_folder(tmp_path, dict.fromkeys([*NAMES, "left eye.png"], (100, 50)))


def named(data, *cells, **flags):
    export = save(data.parent / "g.tsv", "s,x,y", [(cell, 0.1 * n + 0.1, 0.5) for n, cell in enumerate(cells)], "\t")
    import_exports(
        export, data, columns=["image=s,x=x,y=y"], units="image_fraction", origin="top-left", reader="r", **flags
    )
    return list(stored(data)["image"])


@pytest.mark.parametrize(
    "cell",
    [
        *("left eye.jpg", "LEFT EYE.BMP", "left eye.svg", r"D:\study\stim\left eye.tif", "../img/left eye.jpg"),
        "https://lab.example/img/left%20eye.jpg?v=2#top",
        "https://lab.example/get?id=4&file=left%20eye.png&v=1",
        "file:///C:/study/left%20eye.png",
        '<p>Look</p><img class="x" src="img/left eye.jpg" width=300>',
        "<img src='icons/arrow.png'><IMG SRC=left%20eye.png>",
        '<div style="background: url(img/left%20eye.png)"></div>',
        "['img/left eye.png']",
        *("stimulus: left eye.png", "image=left eye.png;size=2", "IMAGE_ONSET 3 left eye.png", "show left eye"),
        "left eye.png (CRC)",
    ],
)
def test_a_name_within_a_cell(data, cell):
    assert named(data, cell) == ["left eye.png"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["mask of a.png"], "no image 'mask of a.png'"),
        (["<img src='a.png'><img src='b.png'>"], "no image 'a.png and b.png'"),
        (["img/a.png img/b.png"], "no image 'a.png and b.png'"),
        (["<img src='img/z.png'>"], "no image 'img/z.png'"),
        ([f"<img src='data:image/png;base64,{'A' * 9000}'>"], "no image 'data:image"),
        (["a.png", "a.bmp"], "names both 'a.png', 'a.bmp'"),
    ],
    ids=range(6),
)
def test_a_name_is_not_guessed(data, cells, message):
    with pytest.raises(GazeError, match=message) as error:
        named(data, *cells)
    assert len(str(error.value)) < 600


def test_two_suffixes_are_settled_by_a_flag(tmp_path, data):
    assert named(data, "a.png", "a.bmp", ignore=["a.bmp"]) == ["a.png"]
    assert (
        named(data, "a.png", "a.bmp", names=save(tmp_path / "n.csv", "name,image", [("a.bmp", "a")])) == ["a.png"] * 2
    )


def test_another_suffix_must_fit_one_file(tmp_path):
    with pytest.raises(GazeError, match=r"could be a\.png or a\.tif"):
        named(data_folder(tmp_path, {"a.png": (4, 4), "a.tif": (4, 4)}), "a.jpg")


def test_a_missing_name_is_no_path(data):
    assert named(data, "b", "n/a") == ["b.png"]


def test_a_page_without_an_image_is_passed_over(data):
    assert named(data, "<p>+</p>", "<p>+</p>", "<img src=a.png>") == ["a.png"]


@pytest.mark.parametrize("end", ["image_offset a.png", "a.png end", "response a.png", "end stim/a.png"])
def test_annotations_with_words_around_the_name(tmp_path, data, end):
    export = save(tmp_path / "f.csv", CORE, [(0, 0, n, n + 0.2, 200, 1, 0.1 * n, 0.5, 0, 0, True) for n in range(4)])
    save(tmp_path / "annotations.csv", "timestamp,label", [(0, "trial 1 xray stim/a.jpg"), (2, end), (3, "show b")])
    import_exports(export, data, reader="r", placement="fill")
    assert list(stored(data)["image"]) == ["a.png", "a.png", "b.png"]


def asc(data, messages, marks=("TRIALID", "TRIAL_RESULT"), keep=slice(None), stop=700, **flags):
    """Three trials, each recorded from 0 to `stop` with fixations at 10 and 310. `messages` gives a text by time."""
    lines = []
    for n, name in enumerate(NAMES):
        zero = 10_000 * (n + 1)
        timed = {0: f"START {zero} RIGHT EVENTS", stop: f"END {zero + stop} EVENTS"}
        for start, (_, x, y) in zip((10, 310), EACH[2 * n :], strict=False):
            timed[start + 280] = f"EFIX R {zero + start} {zero + start + 280} 281 {1000 * x:.1f} {500 * y} 900"
        texts = {-100: f"TRIALID {n}", stop + 100: "TRIAL_RESULT 0"}
        texts = {time: text for time, text in texts.items() if text.split()[0] in marks} | messages
        timed |= {time: f"MSG {zero + time} {text.format(name, stem=name[0])}" for time, text in texts.items()}
        lines += [[timed[time]] for time in sorted(timed)]
    head = [["** CONVERTED"], ["MSG 1 DISPLAY_COORDS 0 0 999 499"]]
    import_exports(save(data.parent / "Ann.asc", "", head + lines[keep]), data, **{"placement": "fill"} | flags)
    return gaze_of(data)


@pytest.mark.parametrize("marks", [("TRIALID", "TRIAL_RESULT"), ("TRIALID",), ("TRIAL_RESULT",), ()], ids=str)
@pytest.mark.parametrize("time", [-200, -50, 5, 600, 750, 900])
@pytest.mark.parametrize("text", [LOAD, "!V TRIAL_VAR scan {}", "image_onset {}"])
def test_a_message_finds_its_trial_whenever_it_is_sent(data, text, time, marks):
    assert asc(data, {time: text}, marks) == RIGHT


@pytest.mark.parametrize(
    "text",
    [
        "var picture {stem}",
        "!V TRIAL_VAR scan={}",
        "!V TRIAL_VAR_DATA 3 {}",
        r"XRAY C:\my stim\{stem}.bmp",
        "stim {stem}",
    ],
)
def test_other_messages_that_name_the_image(data, text):
    assert asc(data, {3: "press a key", 5: text}) == RIGHT


def test_a_message_that_takes_the_image_away(data):
    assert asc(data, {5: "image_onset {}", 300: "image_offset {}"}) == RIGHT[::2]


def test_a_true_onset_within_the_trial_is_kept_to(data):
    assert asc(data, {300: LOAD}) == RIGHT[1::2]
    assert asc(data, {300: LOAD}, onset="trial") == RIGHT


def test_an_onset_that_would_drop_most_of_each_trial_is_asked_about(data):
    with pytest.raises(GazeError, match=r"3 of 6 .* --onset trial .* --onset message"):
        asc(data, {300: LOAD}, max_dropped=0.4)
    assert asc(data, {300: LOAD}, max_dropped=0.4, onset="message") == RIGHT[1::2]


def test_clearing_the_screen_before_a_late_message(data):
    assert asc(data, {600: "!V CLEAR 0 0 0", 650: LOAD, 750: "!V CLEAR 0 0 0"}) == RIGHT


def test_a_broken_off_trial_leaves_the_times_to_tell(data):
    assert asc(data, {-50: LOAD}, marks=(), keep=slice(-4)) == RIGHT[:4]
    (data / "fixations.csv").unlink()
    assert asc(data, {750: LOAD}, marks=(), keep=slice(-1)) == RIGHT[:4]
    with pytest.raises(GazeError, match="could be about either"):
        asc(data, {5000: LOAD}, marks=(), keep=slice(-1))


def test_a_box_corrects_an_imgload_without_a_size(data):
    assert asc(data, {5: "!V IMGLOAD CENTER {} 500 250"}, placement="0,0,1000,500") == RIGHT
    with pytest.raises(GazeError, match="contradicts --placement"):
        asc(data, {5: "!V IMGLOAD CENTER {} 500 250"}, placement="100,0,1000,500")


def test_display_coordinates_from_the_centre(tmp_path, data):
    lines = ["MSG 1 DISPLAY_COORDS -500 250 499 -249", "MSG 2 !V IMGLOAD CENTER a.png 0 0 500 250"]
    import_exports(save(tmp_path / "r.asc", "", [[line] for line in [*lines, "EFIX R 9 99 91 -125 100 9"]]), data)
    assert gaze_of(data) == [("a.png", 0.25, 0.1)]
