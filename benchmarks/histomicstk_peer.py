"""HistomicsTK's cell graph features. Its one module is run alone, as the rest needs much more.

Usage: histomicstk_peer.py FOLDER POINTS.csv
It prints the best of three runs, in seconds.
"""

import runpy
import sys
import timeit

import numpy as np

if __name__ == "__main__":
    name = "compute_global_cell_graph_features"
    compute = runpy.run_path(f"{sys.argv[1]}/histomicstk/features/{name}.py")[name]
    points = np.loadtxt(sys.argv[2], delimiter=",", skiprows=1)
    print(min(timeit.repeat(lambda: compute(points), number=1, repeat=3)))
