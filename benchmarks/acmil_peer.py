"""ACMIL's training step in eager PyTorch, written from the same description as tfpath's.

Usage: acmil_peer.py BAGS.npz EPOCHS
It prints one JSON line: the median epoch's milliseconds per step, at its best thread count.
"""

import json
import statistics
import sys
import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional

CLASSES, BRANCHES, UNITS, TOP_K, MASK_RATE = 3, 5, 128, 10, 0.6


class Acmil(nn.Module):
    def __init__(self, feature_dim: int) -> None:
        super().__init__()
        width = 512 if feature_dim >= 1024 else 256
        self.projection = nn.Linear(feature_dim, width, bias=False)
        self.content, self.gate = nn.Linear(width, UNITS), nn.Linear(width, UNITS)
        self.score = nn.Linear(UNITS, BRANCHES)
        self.classifier = nn.Linear(width, CLASSES)
        self.branches = nn.ModuleList(nn.Linear(width, CLASSES) for _ in range(BRANCHES))

    def forward(self, bag: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        tiles = self.projection(bag).relu()
        scores = self.score(self.content(tiles).tanh() * self.gate(tiles).sigmoid()).T
        k = min(TOP_K, len(bag))
        drawn = torch.rand(BRANCHES, k).argsort()[:, : int(MASK_RATE * k)]
        weights = scores.scatter(1, scores.topk(k).indices.gather(1, drawn), -1e9).softmax(1)
        pooled = weights @ tiles
        logits = torch.stack([layer(row) for layer, row in zip(self.branches, pooled, strict=True)])
        unit = functional.normalize(weights)
        return (
            functional.cross_entropy(self.classifier(pooled.mean(0)), label)
            + functional.cross_entropy(logits, label.expand(BRANCHES))
            + ((unit @ unit.T).sum() - BRANCHES) / (BRANCHES * (BRANCHES - 1))
        )


def main() -> None:
    bags = [torch.from_numpy(bag) for bag in np.load(sys.argv[1]).values()]
    labels = torch.arange(len(bags)) % CLASSES
    model = Acmil(bags[0].shape[1])
    optimizer = torch.optim.AdamW(model.parameters(), 2e-4, weight_decay=1e-5)

    def epoch_ms() -> float:
        start_s = time.perf_counter()
        for bag, label in zip(bags, labels, strict=True):
            optimizer.zero_grad()
            model(bag, label).backward()
            optimizer.step()
        return 1000 * (time.perf_counter() - start_s) / len(bags)

    medians = []
    for threads in {torch.get_num_threads(), 1}:
        torch.set_num_threads(threads)
        epoch_ms()
        medians.append(statistics.median(epoch_ms() for _ in range(int(sys.argv[2]))))
    parameters = sum(weight.numel() for weight in model.parameters())
    print(json.dumps({"step_ms": min(medians), "parameters": parameters}))


if __name__ == "__main__":
    main()
