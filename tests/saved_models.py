"""The archives that a make_fixtures.py writes: model files, each with the inputs and outputs of two runs."""

import zipfile

import numpy as np

from tests.helpers import assert_close


def names_in(archive, suffix):
    with zipfile.ZipFile(archive) as members:
        return [name for name in members.namelist() if name.endswith(suffix)]


def unpack(archive, model, folder):
    """Puts the model's files into `folder`, and returns its runs as (inputs, outputs)."""
    with zipfile.ZipFile(archive) as members:
        members.extractall(folder, [name for name in members.namelist() if name.startswith((f"{model}.", f"{model}-"))])
    with np.load(folder / f"{model}.npz") as arrays:

        def numbered(prefix):
            return [arrays[f"{prefix}{i}"] for i in range(sum(key.startswith(prefix) for key in arrays.files))]

        return [(numbered(f"run{run}_in"), numbered(f"run{run}_out")) for run in range(2)]


def assert_matches(compiled, runs):
    """The runs share one request, so that state carries over."""
    request = compiled.create_infer_request()
    for inputs, outputs in runs:
        assert_close(request.infer(inputs).to_tuple(), outputs)
