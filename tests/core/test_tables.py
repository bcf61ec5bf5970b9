import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaze_core.data import table_file
from gaze_core.data.table_file import MAX_TABLE_BYTES
from gaze_core.data.tables import find_table, read_table, to_numbers, write_table
from gaze_core.errors import GazeError, Problems

CLEAN = "image,label,patient\n001.png,glaucoma,007\nMüller.png,healthy,Zoë\n"
ROWS = [["001.png", "glaucoma", "007"], ["Müller.png", "healthy", "Zoë"]]
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252 with semicolons": CLEAN.replace(",", ";").encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no final newline": CLEAN.strip().encode(),
    "title": f"Study 12, all eyes\n\n{CLEAN}".encode(),
    "sep line": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n").encode(),
    "empty columns": CLEAN.replace("\n", ",,\n").encode(),
    "padded": CLEAN.replace(",", " , ").encode(),
    "quoted": "".join('"' + line.replace(",", '";"') + '"\n' for line in CLEAN.splitlines()).encode(),
    "header case": CLEAN.replace("image,label,patient", " Image ,LABEL:,Patient #").encode(),
    "header again": CLEAN.replace("Mü", "image,label,patient\nMü").encode(),
    "unseen marks": CLEAN.replace("glaucoma", "\x1b[32mglau\u200bcoma\x1b[0m\0").encode(),
}


def read(tmp_path, content, required=("image", "label"), optional=("patient",)):
    path = tmp_path / "labels.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, required, optional)


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, way):
    table = read(tmp_path, SAVED[way])
    assert list(table) == ["image", "label", "patient"]
    assert table.to_numpy().tolist() == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("label", ["é", "€ ° µ ±", "Zoë’s ½", "\x07ß\x07" * 3])
def test_text_in_no_language_keeps_its_characters(tmp_path, encoding, label):
    assert read(tmp_path, f"image,label\na,{label}\n".encode(encoding))["label"].tolist() == [label]


def test_rows_keep_their_number_in_the_file_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(table_file, "BLOCK_CHARACTERS", 2)
    table = read(tmp_path, "Title\nimage,label,note\na,1\n\nb,2,x\nc,3\n")
    assert table.to_dict("split") == {
        "index": [3, 5, 6],
        "columns": ["image", "label", "note"],
        "data": [["a", "1", ""], ["b", "2", "x"], ["c", "3", ""]],
    }


@pytest.mark.parametrize("block", [2, 2**20])
def test_quoted_cells_are_whole_wherever_a_block_ends(tmp_path, monkeypatch, block):
    monkeypatch.setattr(table_file, "BLOCK_CHARACTERS", block)
    table = read(tmp_path, 'image,label,"the\nnote"\na,5" disc,"two\nlines"\nb, "1,2", "x"\nc, "3",y\n')
    assert table.to_dict("split") == {
        "index": [2, 3, 4],
        "columns": ["image", "label", "the\nnote"],
        "data": [["a", '5" disc', "two\nlines"], ["b", "1,2", "x"], ["c", "3", "y"]],
    }


def test_a_workbook_is_read_from_the_sheet_that_has_the_header(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Title"], [], ["Image", "Label", "patient", "visit"], [12, 1.0, "007", datetime.date(2024, 3, 1)]):
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    table = read_table(tmp_path / "labels.xlsx", ["image", "label"])
    assert table.to_dict("index") == {4: {"image": "12", "label": "1", "patient": "007", "visit": "2024-03-01"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column 'image', 'label'"),
        ("image;diagnosis\na;b\n", "no column 'label'"),
        ("image,label,Label\na,b,c\n", "row 1: the column 'label' stands twice"),
        ("image,label\na,b\nc,d,e\n", "row 3: there are more cells"),
        ('image,label,note\na,b,\nc,d,"see below\ne,f,\n', "row 3: a quotation mark opens and never closes"),
        ('image,label,note\na,5" disc,"see below\n', "row 2: a quotation mark opens and never closes"),
        pytest.param('image,label\na,"b\n' + "c,d\n" * 50_000, "row 2: a quotation mark opens", id="long quotation"),
        (b"PK\x03\x04 cut short", "cannot be read as a table"),
        (bytes(range(128, 256)) + b"\x81", "is not text"),
    ],
)
def test_a_broken_table_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(GazeError, match=message):
        read(tmp_path, content)


def test_a_merged_cell_stands_in_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in ([], [None, "image", "patient"], [None, "a", "p1"], [None, "b"], [None, "c"]):
        book.active.append(row)
    book.active.merge_cells("C3:C4")
    book.save(tmp_path / "labels.xlsx")
    assert read_table(tmp_path / "labels.xlsx", ["image"])["patient"].tolist() == ["p1", "p1", ""]


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "labels.csv").open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(GazeError, match="512 MB"):
        read_table(tmp_path / "labels.csv", ["image"])


def test_two_tables_of_one_name_are_refused(tmp_path):
    (tmp_path / "Labels.CSV").touch()
    (tmp_path / "~$labels.xlsx").touch()
    assert find_table(tmp_path, "labels").name == "Labels.CSV"
    (tmp_path / "labels.xlsx").touch()
    with pytest.raises(GazeError, match="Keep the one that is current"):
        find_table(tmp_path, "labels")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("0,5;1,250", [0.5, 1.25]),
        ("0.5;1,250", [0.5, 1250]),
        ("0,5;1.250", [0.5, 1250]),
        ("0,5;1 250,5", [0.5, 1250.5]),
        ("5E-01;1'250", [0.5, 1250]),
        ("−0.5;250 ms", [-0.5, 250]),
        ("+.5;3.", [0.5, 3]),
        ("0,49999999999999994;", [0.49999999999999994, np.nan]),
        ("1e999;1", "is not a number"),
        ("0.5;n/a", [0.5, np.nan]),
        ("1;1,250", "could hold a decimal or a thousands mark"),
        ("inf;1", "row 2: x 'inf' is not a number"),
        ("0.5;#DIV/0!", "is not a number"),
    ],
)
def test_numbers_follow_their_neighbours_decimal_mark(tmp_path, cells, expected):
    problems = Problems()
    table = read(tmp_path, f"x;Duration (ms)\n{cells}\n", ["x"], ["duration_ms"])
    numbers = to_numbers(table, ["x", "duration_ms"], problems)
    if isinstance(expected, str):
        assert [expected in line for line in problems.lines()] == [True]
    else:
        assert not problems
        np.testing.assert_array_equal(numbers.iloc[0], expected)


@given(st.lists(st.text("a1é,;\"'=+-@ |", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_what_is_written_is_read_back(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("table") / "labels.csv"
    write_table(pd.DataFrame({"image": "x", "label": cells}), path)
    assert read_table(path, ["image", "label"])["label"].tolist() == cells


@pytest.mark.parametrize(
    ("cells", "expected"),
    [("240 1.240 12.005", [240, 1240, 12005]), ("240 1.245", [240, 1.245]), ("240.000 1.240", [240, 1.24])],
)
def test_points_mark_thousands_only_where_they_can_be_no_decimals(cells, expected):
    table = pd.DataFrame({"start": cells.split()}, dtype="str")
    assert to_numbers(table, ["start"], Problems())["start"].tolist() == expected
