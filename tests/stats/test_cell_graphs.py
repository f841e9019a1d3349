import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay

from tests.helpers import read_rows
from tfpath import spatial_features
from tfpath.stats.cell_graphs import PAPER_FEATURES, triangulate

GRID = np.argwhere(np.ones((20, 20))) * 5.0


def turned(points, angle):
    return points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]


@pytest.mark.parametrize("count", [200, 2000, 20000])
def test_they_equal_histomicstks_and_astromls(real_data, count):
    folder, column = real_data / "reference", f"n{count}"
    points = np.loadtxt(folder / f"points_{count}.csv", delimiter=",", skiprows=1)
    expected = {
        row["feature"]: float(row[column]) for row in read_rows(folder / "graph_features.csv")
    }
    for row in read_rows(folder / "knn_density.csv")[:3]:
        expected[row["statistic"].replace("bayesian", "density")] = float(row[column])
    assert spatial_features(points / 4) == pytest.approx(
        expected | {"nuclei_count": count}, rel=1e-6
    )
    assert len(PAPER_FEATURES) == 52


@given(st.integers(0, 9999), st.integers(3, 200))
def test_triangles_are_qhulls(seed, count):
    points = np.random.default_rng(seed).normal(0, (1000, 10), (count, 2))
    ours, theirs = triangulate(points).triangles, Delaunay(points).simplices
    assert set(map(frozenset, ours.tolist())) == set(map(frozenset, theirs.tolist()))


@given(st.integers(0, 9999), st.floats(0, 6))
def test_turning_moving_shuffling_and_repeating_change_nothing(seed, angle):
    points = (rng := np.random.default_rng(seed)).uniform(0, 60, (60, 2))
    moved = rng.permutation(np.tile(turned(points, angle) + 30_000, (2, 1)))
    assert spatial_features(moved) == pytest.approx(spatial_features(points), rel=1e-6)


@pytest.mark.parametrize("angle", [0, 0.3])
def test_a_grid_has_square_cells_and_a_line_has_none(angle):
    features = spatial_features(turned(GRID, angle))
    names = "voronoi_area", "voronoi_peri", "voronoi_max_dist", "delaunay_area", "mst_branches"
    assert [features[f"{name}_mean"] for name in names] == pytest.approx(
        [400, 80, 800**0.5, 200, 20]
    )
    for count in (0, 1, 4, 20):
        line = spatial_features(turned(GRID[:count], angle))
        assert {name: of for name, of in line.items() if of is not None} == {"nuclei_count": count}
