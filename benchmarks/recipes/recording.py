"""What the recipes share: inputs, random weights, the case folder and the command line. It runs on Python 3.7.

A case is a folder with a model, case.json, and for each run an .npz of inputs (in0, in1, ...) and of the source
framework's answers (out0, ...). Run 0 has a batch of 1, and run 1 a batch of 8 where the batch is free.
"""

import argparse
import json
import os
import shutil
import zlib
from collections import namedtuple
from pathlib import Path

import numpy as np

os.environ.update(ORT_DISABLE_TELEMETRY="1", TF_CPP_MIN_LOG_LEVEL="3")


class Input(namedtuple("Input", "name dims dtype draw")):
    """In `dims`, "N" is a free batch and "T" a free time. `draw(shape, steps)` makes the values of one run."""

    @property
    def shape(self):
        return [None if isinstance(dim, str) else dim for dim in self.dims]

    def sample(self, batch, steps):
        shape = [{"N": batch, "T": steps}.get(dim, dim) for dim in self.dims]
        return np.asarray(self.draw(shape, steps), self.dtype)


def row_lengths(batch, steps):
    """A lone row is a tenth short. Of several, one is full."""
    return np.resize([0.9, 1, 0.37, 0.64, 0.81, 0.12, 0.55, 0.73], batch) * steps // 1


def _real_steps(shape, steps):
    return np.arange(steps) < row_lengths(shape[0], steps)[:, None]


def floats(name, *dims, padded=False):
    def draw(shape, steps):
        values = np.random.uniform(-1, 1, shape)
        return values * _real_steps(shape, steps)[..., None] if padded else values

    return Input(name, dims, "float32", draw)


def tokens(name, vocabulary, *dims, dtype="int32", padded=False):
    def draw(shape, steps):
        ids = np.random.randint(1, vocabulary, shape)
        return ids * _real_steps(shape, steps) if padded else ids

    return Input(name, dims, dtype, draw)


def lengths(name, batch="N", dtype="int32"):
    return Input(name, (batch,), dtype, lambda shape, steps: row_lengths(shape[0], steps))


def random_weight(name, shape, fan_in):
    """Scaled so that gates neither vanish nor saturate."""
    if len(shape) == 1 and name.endswith(("running_var", "weight")):  # a normalisation's
        return np.random.uniform(0.5, 1.5, shape).astype("float32")
    bound = 1 if "embed" in name else min(0.5, 1.7 / fan_in**0.5)
    return np.random.uniform(-bound, bound, shape).astype("float32")


def record(folder, model, inputs, outputs, compute, steps=100, **facts):
    """Stores the runs of `compute(*arrays)`. `inputs` are `Input`s, and `outputs` names; empty means by position."""
    has_free_batch = any("N" in item.dims for item in inputs)
    for index, batch in enumerate([1, 8] if has_free_batch else [1]):
        given = [item.sample(batch, steps) for item in inputs]
        arrays = {f"in{port}": array for port, array in enumerate(given)}
        arrays.update({f"out{port}": np.array(array) for port, array in enumerate(compute(*given))})
        np.savez(folder / f"run{index}.npz", **arrays)
    spec = {"model": model, "inputs": [item.name for item in inputs], "outputs": outputs, "tolerance": 1e-4, **facts}
    (folder / "case.json").write_text(json.dumps(spec, indent=1), encoding="utf-8")


def main(recipes):
    """`recipes` maps each case's name to a function that fills its folder."""
    parser = argparse.ArgumentParser()
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(recipes)}")
    args = parser.parse_args()
    for name in args.names or recipes:
        folder = args.output_dir / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        np.random.seed(zlib.crc32(name.encode()))
        recipes[name](folder)
        print("made", name, flush=True)
