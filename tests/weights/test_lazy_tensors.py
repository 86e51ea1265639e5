"""Any region of a lazily derived constant equals what NumPy computes whole, and costs little memory."""

import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mo_rnn import ops
from mo_rnn.errors import ModelError
from mo_rnn.graph.builder import Builder
from mo_rnn.graph.graph import Graph
from mo_rnn.types import tensor
from mo_rnn.types.mapped_file import MappedFile, side_file
from tests.helpers import floats


def rearranged(draw, b, x, array):
    """One random op, applied to the constant `x` and to the `array` that it should equal."""
    axis = draw(st.integers(0, array.ndim - 1))
    size = array.shape[axis]
    bounds = st.integers(-size - 1, size + 1)
    match draw(st.sampled_from("transpose reshape slice reverse concat gather row broadcast scale pad cast".split())):
        case "transpose":
            order = draw(st.permutations(range(array.ndim)))
            return b.transpose(x, order), array.transpose(order)
        case "reshape":
            first = draw(st.sampled_from([n for n in range(1, array.size + 1) if array.size % n == 0] or [0]))
            shape = draw(st.permutations([first, array.size // max(first, 1), 1]))
            return b.reshape(x, shape), array.reshape(shape)
        case "slice":
            start, stop, step = draw(bounds), draw(bounds), draw(st.sampled_from([1, 1, 2, -1, -3]))
            return b.slice(x, axis, start, stop, step), array[(slice(None),) * axis + (slice(start, stop, step),)]
        case "reverse":
            return b.reverse(x, axis), np.flip(array, axis)
        case "concat":
            return b.concat([x, -x, x], axis), np.concatenate([array, -array, array], axis)
        case "gather" if size:
            picks = np.array(draw(st.lists(st.integers(-size, size - 1), min_size=1, max_size=9)))
            return b.gather(x, picks, axis), array.take(picks, axis)
        case "row" if size and array.ndim > 1:
            return b.gather(x, -1, axis), array.take(-1, axis)
        case "broadcast":
            return b.broadcast(x, [2, *array.shape]), np.broadcast_to(array, (2, *array.shape))
        case "scale":
            factors = floats(size, *[1] * (array.ndim - 1 - axis))
            return x * factors, array * factors
        case "pad":
            return b.pad_axis(x, axis, 1, 2), np.pad(
                array, [(1, 2) if i == axis else (0, 0) for i in range(array.ndim)]
            )
    return b.cast(b.cast(x, np.float16), np.float32), array.astype(np.float16).astype(np.float32)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "integers"
    np.random.default_rng(0).integers(-128, 128, 243, np.int8).tofile(path)
    return MappedFile(path).tensor(3, np.int8, (4, 6, 10))


@settings(max_examples=400, derandomize=True, deadline=None)
@given(data=st.data())
def test_regions_and_blocks_equal_numpy(stored, data):
    with Builder(Graph()) as b, mock.patch.multiple(tensor, _SMALL_BYTES=0, BLOCK_BYTES=64):
        x, array = b.add(ops.Dequantize(), stored, np.float32(0.5), np.int8(3)), (stored.view - np.float32(3)) / 2
        for _ in range(data.draw(st.integers(1, 5))):
            x, array = rearranged(data.draw, b, x, array)
        region = tuple(slice(*sorted(data.draw(st.integers(0, size)) for _ in "ab")) for size in array.shape)
        np.testing.assert_array_equal(x.constant.read(region), array[region], strict=True)
        np.testing.assert_array_equal(np.concatenate([block.ravel() for block in x.constant.blocks()]), array.ravel())
        unordered = np.concatenate([block.ravel() for block in x.constant.blocks_in_any_order()])
        np.testing.assert_array_equal(np.sort(unordered), np.sort(array, None))


PEAK_MEMORY = """
import resource, sys
from pathlib import Path
import numpy as np
from mo_rnn import ops
from mo_rnn.graph.builder import Builder
from mo_rnn.graph.graph import Graph
from mo_rnn.types.mapped_file import MappedFile

before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
with Builder(Graph()) as b:
    x = b.const(MappedFile(Path(sys.argv[1])).tensor(0, np.float32, (8192, 4096)))
    x = b.concat(b.split(-b.transpose(x), 4, 0)[::-1], 0)
    x = b.slice(b.reverse(b.gather(b.reshape(x, [2, 2048, 8192]), 1), 0), 1, step=2)
    x = b.gather(x, np.arange(2048)[::-1], 0)
assert sum(block.size for block in x.constant.blocks()) == 2048 * 4096
with Builder(Graph()) as b:
    x = b.const(MappedFile(Path(sys.argv[1])).tensor(0, np.float32, (8192 * 4096,)))
    assert b.slice(-x, 0, 1000, 1100).constant.is_all(0)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's count of kilobytes")
def test_a_large_tensor_is_never_whole_in_memory(tmp_path):
    with open(tmp_path / "weights", "wb") as file:
        file.truncate(128 << 20)
    command = [sys.executable, "-c", PEAK_MEMORY, tmp_path / "weights"]
    assert int(subprocess.run(command, capture_output=True, check=True).stdout) < 80 << 10


@pytest.mark.parametrize(("offset", "shape"), [(1, (4,)), (-4, (1,)), (0, (-1, -4)), (0, (2**40, 2**40))])
def test_a_tensor_must_lie_within_its_file(offset, shape, tmp_path):
    (tmp_path / "weights").write_bytes(bytes(16))
    with pytest.raises(ModelError, match="past the end of weights"):
        MappedFile(tmp_path / "weights").tensor(offset, np.float32, shape)


def test_side_files_stay_in_the_folder_but_a_cache_of_links_works(tmp_path):
    for folder in ("blobs", "snapshot", "plain"):
        (tmp_path / folder).mkdir()
    for name in ("model", "data"):
        (tmp_path / "blobs" / name).touch()
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    assert side_file(tmp_path / "snapshot/model", "data") == tmp_path / "snapshot/data"

    (tmp_path / "plain/model").touch()
    (tmp_path / "plain/link").symlink_to("../blobs/data")
    for name in ("link", "../blobs/data", str(tmp_path / "blobs/data")):
        with pytest.raises(ModelError, match="outside the model's folder"):
            side_file(tmp_path / "plain/model", name)
