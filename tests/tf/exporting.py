"""What the scripts that make the fixtures share. It runs on TensorFlow 1.15 and 2, so on Python 3.7 too."""

import shutil
from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).parent / "fixtures"
SIZES = ({"N": 3, "T": 7}, {"N": 2, "T": 10})

random = np.random.RandomState(0)


def noise(*shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


def sample(name, shape, size):
    """An input's name says what it holds."""
    shape = [size.get(dim, dim) for dim in shape]
    if name == "lengths":
        return np.array([2, size["T"] - 1, 4], np.int32)[: shape[0]]
    return random.randint(0, 4, shape).astype(np.int32) if name == "ids" else noise(*shape)


def dtype_of(name):
    return "int32" if name in ("lengths", "ids") else "float32"


def free(shape):
    return [None if isinstance(dim, str) else dim for dim in shape]


def fresh_folder(name):
    shutil.rmtree(FIXTURES / name, ignore_errors=True)
    (FIXTURES / name).mkdir(parents=True)
    return FIXTURES / name


def record(folder, shapes, compute, sizes=SIZES):
    """Writes answers.npz: for each of consecutive calls, "0/in/NAME" and "0/out/NAME"."""
    arrays = {}
    for call, size in enumerate(sizes):
        inputs = {name: sample(name, shape, size) for name, shape in shapes.items()}
        for side, tensors in (("in", inputs), ("out", compute(inputs))):
            arrays.update({f"{call}/{side}/{name}": np.array(value) for name, value in tensors.items()})
    np.savez_compressed(folder / "answers.npz", **arrays)
