import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foi_vit.patches import cut_fields, cut_patches, draw_sides, jitter_cells


def shares(values):
    found, counts = values.unique(return_counts=True)
    return dict(zip(found.tolist(), (counts / values.numel()).tolist(), strict=True))


def naive_field(image, row, column, side, size):
    height, width = image.shape[1:]
    side = min(side, height // size, width // size)
    top, left = ((cell + 0.5 - side / 2) * size for cell in (row, column))
    top, left = (int(np.ceil(np.clip(at, 0, end - side * size))) for at, end in ((top, height), (left, width)))
    square = image[:, top : top + side * size, left : left + side * size].float()
    return square.reshape(3, size, side, size, side).mean((2, 4))


@given(rows=st.integers(1, 5), columns=st.integers(1, 5), size=st.integers(1, 6), seed=st.integers(0, 99))
def test_patches_and_fields_equal_a_naive_loop(rows, columns, size, seed):
    torch.manual_seed(seed)
    images = torch.randint(256, (2, 3, rows * size, columns * size), dtype=torch.uint8)
    cells = torch.stack([torch.randint(rows, (2, 9)), torch.randint(columns, (2, 9))], -1)
    sides = torch.randint(1, 4, (2, 9))
    patches, fields = cut_patches(images, cells, size), cut_fields(images, cells, sides, size)
    for sample, place in np.ndindex(2, 9):
        row, column = cells[sample, place].tolist()
        plain = images[sample, :, row * size : (row + 1) * size, column * size : (column + 1) * size]
        assert torch.equal(patches[sample, place], plain)
        expected = naive_field(images[sample], row, column, int(sides[sample, place]), size)
        torch.testing.assert_close(fields[sample, place], expected)


@pytest.mark.parametrize(
    ("cell", "side", "centre"),
    [
        ((2, 3), 2, (50, 70)),
        ((2, 3), 3, (50, 70)),
        ((0, 0), 2, (20, 20)),
        ((0, 6), 3, (30, 110)),
        ((4, 3), 3, (70, 70)),
    ],
)
def test_a_field_is_centred_on_its_cell_and_shifts_inward_at_the_border(cell, side, centre):
    places = torch.stack(torch.meshgrid(torch.arange(100) + 0.5, torch.arange(140) + 0.5, indexing="ij"))
    field = cut_fields(places[None], torch.tensor([[cell]]), torch.tensor([[side]]), 20)[0, 0]
    assert field.mean((1, 2)).tolist() == pytest.approx(centre)
    assert field[0, 1, 0] - field[0, 0, 0] == field[1, 0, 1] - field[1, 0, 0] == side


def test_jitter_moves_each_coordinate_of_each_patch_independently():
    torch.manual_seed(0)
    steps = jitter_cells(torch.full((50_000, 2, 2), 7), (25, 50), 0.05).flatten(1).T - 7
    for coordinate in steps:
        assert shares(coordinate) == pytest.approx({-1: 0.05, 0: 0.9, 1: 0.05}, abs=0.004)
    torch.testing.assert_close(steps.float().corrcoef(), torch.eye(4), atol=0.02, rtol=0)


def test_jitter_stops_at_the_border():
    torch.manual_seed(0)
    cells = jitter_cells(torch.tensor([[0, 49], [24, 0]]).expand(50_000, 2, 2), (25, 50), 0.05).flatten(1).T
    for coordinate, (edge, inside) in zip(cells, [(0, 1), (49, 48), (24, 23), (0, 1)], strict=True):
        assert shares(coordinate) == pytest.approx({edge: 0.95, inside: 0.05}, abs=0.004)


def test_fields_are_drawn_for_each_patch_with_the_papers_probabilities():
    torch.manual_seed(0)
    sides = draw_sides(torch.zeros(50_000, 2, 2), (0.8, 0.15, 0.05)).T
    for patch in sides:
        assert shares(patch) == pytest.approx({1: 0.8, 2: 0.15, 3: 0.05}, abs=0.006)
    assert abs(sides.float().corrcoef()[0, 1]) < 0.02
