"""How nuclei are arranged: HistomicsTK's cell graph features, and astroML's density."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The paper's pixel, which is the unit of every length here.
UNIT_UM = 0.25
RADII = (10, 20, 30, 40, 50)
NEIGHBOURS = (3, 5, 7)
DENSITY_NEIGHBOURS = 10
TRIM_SDS = 3
MAX_CLOSE_PAIRS = 5e7
# In widths of the point set. From this far, a corner changes no triangle inside the hull.
FAR = 1e9
STATISTICS = ("mean", "stddev", "min_max_ratio", "disorder")
POPULATIONS = (
    *("voronoi_area", "voronoi_peri", "voronoi_max_dist", "delaunay_sides", "delaunay_area"),
    "mst_branches",
    *(f"density_neighbors_in_distance_{index}" for index in range(len(RADII))),
    *(f"density_distance_for_neighbors_{index}" for index in range(len(NEIGHBOURS))),
)
ALL_FEATURES = (
    *(f"{population}_{statistic}" for population in POPULATIONS for statistic in STATISTICS),
    *("density_min", "density_median", "density_max", "nuclei_count"),
)
# Nuclei are wider than the first radius, and the least count within any is nearly always 0.
PAPER_FEATURES = tuple(
    name
    for name in ALL_FEATURES
    if "in_distance_0" not in name and not ("in_distance" in name and name.endswith("ratio"))
)


class Graphs(NamedTuple):
    """Delaunay's triangles, their circumcentres, and each edge once.

    `beside` holds the two triangles of each edge, or -1 beyond the hull.
    """

    points: NDArray
    triangles: NDArray
    centres: NDArray
    areas: NDArray
    edges: NDArray
    beside: NDArray

    def lengths(self) -> NDArray:
        return _distances(self.points, self.edges)

    def spanning_tree(self) -> tuple[NDArray, NDArray]:
        """Return the edges of the Euclidean minimum spanning tree, and their lengths."""
        from scipy.sparse import coo_array, csgraph

        shape = (len(self.points),) * 2
        graph = coo_array((self.lengths(), tuple(self.edges.T)), shape).tocsr()
        tree = csgraph.minimum_spanning_tree(graph, overwrite=True).tocoo()
        return np.column_stack(tree.coords), tree.data


def triangulate(points: NDArray) -> Graphs:
    """Take distinct points. CDT is exact on grids and lines, and six times as fast as Qhull."""
    import pythoncdt as cdt

    order, crossings = cdt.VertexInsertionOrder.AUTO, cdt.IntersectingConstraintEdges.NOT_ALLOWED
    mesh = cdt.Triangulation(order, crossings, 0.0)
    # CDT's own enclosing triangle is so near that it can take thin triangles off the hull.
    corners = FAR * (1 + np.ptp(points, axis=0).max()) * np.array([(-1, -1), (1, -1), (0, 1)])
    mesh.insert_vertices(np.vstack([points, corners + points[0]]))
    mesh.erase_super_triangle()
    stored = mesh.triangles_array()
    real = (stored["vertices"] < len(points)).all(axis=1)
    triangles = stored["vertices"][real].astype(np.int32)
    numbers = np.where(real, real.cumsum() - 1, -1).astype(np.int32)
    across = numbers[stored["neighbors"][real]]  # CDT's side k runs from vertex k to the next.
    own, side = np.nonzero(across < np.arange(len(triangles))[:, None])
    edges = np.column_stack([triangles[own, side], triangles[own, (side + 1) % 3]])
    origins = points[triangles[:, 0]]
    (ax, ay), (bx, by) = ((points[triangles[:, k]] - origins).T for k in (1, 2))
    cross, a2, b2 = ax * by - ay * bx, ax**2 + ay**2, bx**2 + by**2
    with np.errstate(all="ignore"):
        offsets = np.column_stack([by * a2 - ay * b2, ax * b2 - bx * a2]) / (2 * cross[:, None])
    beside = np.column_stack([own.astype(np.int32), across[own, side]])
    return Graphs(points, triangles, origins + offsets, np.abs(cross) / 2, edges, beside)


def distinct(points: NDArray) -> NDArray:
    """Merge duplicates. Sorted points are also nearer to their neighbours in memory."""
    as_complex = np.ascontiguousarray(points, float).reshape(-1, 2).view(complex)
    return np.unique(np.sort(as_complex.ravel()), sorted=True).view(float).reshape(-1, 2)


def spatial_features(points_um: NDArray) -> dict[str, float | None]:
    """Return all 60 features of centroids, given as rows of x and y in microns.

    With under ten nuclei, or no bounded Voronoi cell, all but the count are None.
    """
    points = distinct(np.asarray(points_um, float) / UNIT_UM)
    if not np.isfinite(points).all():
        raise ValueError("a position is not a number")
    features: dict[str, float | None] = dict.fromkeys(ALL_FEATURES)
    features["nuclei_count"] = len(points)
    if len(points) < DENSITY_NEIGHBOURS or not (described := _of_graphs(triangulate(points))):
        return features
    neighbourhoods, densities = _of_neighbours(points)
    values = [*itertools.chain(*described, *neighbourhoods), *np.quantile(densities, [0, 0.5, 1])]
    return features | dict(zip(ALL_FEATURES[:-1], map(float, values), strict=True))


def _of_graphs(graphs: Graphs) -> list[tuple[float, ...]]:
    count, edges, lengths = len(graphs.points), graphs.edges, graphs.lengths()
    # Rounding can bend a straight rim into slivers, whose centres are nearly at infinity.
    sliver = graphs.areas <= 1e-9 * np.median(lengths) ** 2 if len(edges) else np.zeros(0, bool)
    bounded = np.bincount(edges.ravel(), minlength=count) > 0
    bounded[edges[graphs.beside[:, 1] < 0]] = bounded[graphs.triangles[sliver]] = False
    if not bounded.any():
        return []
    with np.errstate(invalid="ignore"):
        walls = _distances(graphs.centres, graphs.beside)

    def around(of_edges: NDArray) -> NDArray:
        return np.add(*(np.bincount(ends, of_edges, count) for ends in edges.T))[bounded]

    return [
        _described(around(walls * lengths / 4)),  # A wall lies half an edge from its nucleus.
        _described(around(walls)),
        _described(_cell_widths(graphs, bounded)),
        _described(lengths),
        _described(graphs.areas[~sliver]),
        _described(graphs.spanning_tree()[1]),
    ]


def _cell_widths(graphs: Graphs, bounded: NDArray) -> NDArray:
    """Return each bounded cell's largest distance between two corners, in any order."""
    owners = graphs.triangles.ravel()
    corners = graphs.centres.view(complex).ravel()[np.argsort(owners) // 3]
    counts = np.bincount(owners, minlength=len(bounded))
    starts, widths = counts.cumsum() - counts, []
    for sides in np.unique(counts[bounded]):
        cells = corners[starts[bounded & (counts == sides)] + np.arange(sides)[:, None]]
        squares = np.zeros(cells.shape[1])
        for first in range(sides - 1):
            gaps = cells[first + 1 :] - cells[first]
            squares = np.maximum(squares, (gaps.real**2 + gaps.imag**2).max(axis=0))
        widths.append(np.sqrt(squares))
    return np.concatenate(widths)


def _of_neighbours(points: NDArray) -> tuple[list[tuple[float, ...]], NDArray]:
    from scipy.spatial import KDTree

    tree, k = KDTree(points, balanced_tree=False), DENSITY_NEIGHBOURS
    nearest = tree.query(points, k, workers=-1)[0]  # The first is the nucleus itself.
    if np.minimum(k * (RADII[-1] / nearest[:, -1]) ** 2, len(points)).sum() / 2 > MAX_CLOSE_PAIRS:
        raise ValueError("they lie far closer together than nuclei can; check the resolution")
    pairs = tree.query_pairs(RADII[-1], output_type="ndarray")
    gaps = _distances(points, pairs)
    counts = (np.bincount(pairs[gaps <= of].ravel(), minlength=len(points)) for of in RADII)
    described = [*map(_described, counts), *(_described(nearest[:, at]) for at in NEIGHBOURS)]
    return described, k * (k + 1) / (2 * np.pi * np.einsum("ij,ij->i", nearest, nearest))


def _distances(points: NDArray, pairs: NDArray) -> NDArray:
    as_complex = points.view(complex).ravel()
    return np.abs(as_complex[pairs[:, 0]] - as_complex[pairs[:, 1]])


def _described(population: NDArray) -> tuple[float, ...]:
    """Drop outliers until there are none, and return `STATISTICS`."""
    values = np.sort(population).astype(float)
    while True:
        mean, sd = values.mean(), values.std()
        low = np.searchsorted(values, mean - TRIM_SDS * sd)
        high = np.searchsorted(values, mean + TRIM_SDS * sd, "right")
        if high - low in (0, len(values)):
            return mean, sd, values[-1] and values[0] / values[-1], sd and sd / (mean + sd)
        values = values[low:high]
