import io
import tracemalloc

import numpy as np
import pytest

from mo_rnn import ops
from mo_rnn.errors import ModelError, OptionError
from mo_rnn.ir.write.weights import Weights
from mo_rnn.types.mapped_file import MappedFile
from mo_rnn.types.tensor import BLOCK_BYTES, Derived, Stored
from tests.helpers import build, floats

from .sample import write


class Counted(Stored):
    bytes_read = 0

    def read(self, region):
        part = super().read(region)
        self.bytes_read += part.nbytes
        return part


def mapped(path, array):
    path.write_bytes(b"header!!" + array.tobytes())
    return MappedFile(path).tensor(8, array.dtype, array.shape)


def test_equal_constants_are_stored_once():
    array = floats(300, 200)
    nearly = array.copy()
    nearly[-1, -1] += 1
    tensors = [Stored(array), Stored(nearly), Stored(array.copy()), Stored(np.asfortranarray(array))]
    weights = Weights(tensors)
    assert [weights.offsets[tensor] for tensor in tensors] == [0, array.nbytes, 0, 0]
    assert weights.size == 2 * array.nbytes


def test_unequal_constants_are_read_once():
    tensors = [Counted(floats(300, 200, seed=seed)) for seed in range(5)]
    Weights(tensors).write(io.BytesIO())
    assert all(tensor.nbytes <= tensor.bytes_read < tensor.nbytes + 100 for tensor in tensors)


def test_offsets_are_aligned():
    arrays = [np.ones(3, bool), np.ones((), np.int64), np.ones(1, np.float16), floats(50), floats(0, 2), floats(0, 3)]
    weights, file = Weights(map(Stored, arrays)), io.BytesIO()
    weights.write(file)
    assert list(weights.offsets.values()) == [0, 8, 16, 64, 264, 264]
    for array, offset in zip(arrays, weights.offsets.values()):
        assert file.getvalue()[offset : offset + array.nbytes] == array.tobytes()


def test_large_weights_stream_from_their_file(tmp_path):
    array = np.arange(3000 * 4001, dtype=np.float32).reshape(3000, 4001)
    plain = mapped(tmp_path / "source", array)
    negated = Derived(ops.Negative(), (plain,), plain.dtype, plain.shape)
    small = Stored(np.arange(3, dtype=np.int8))
    expected = {small: small.view, plain: array, Stored(plain.view.T, plain.file): array.T, negated: -array}

    tracemalloc.start()
    weights, reports = Weights(expected), []
    with (tmp_path / "bin").open("wb") as file:
        weights.write(file, lambda *report: reports.append(report))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 8 * BLOCK_BYTES < array.nbytes
    assert reports == sorted(reports)
    assert reports[-1] == (weights.size, (tmp_path / "bin").stat().st_size)
    for tensor, wanted in expected.items():
        written = np.fromfile(tmp_path / "bin", tensor.dtype, tensor.size, offset=weights.offsets[tensor])
        assert np.array_equal(written.reshape(tensor.shape), wanted)


@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((1031, 1500), (1, 0)),
        ((3, 400_001), (1, 0)),
        ((400_001, 3), (1, 0)),
        ((700_001, 1, 2), (2, 1, 0)),
        ((90, 101, 111), (1, 2, 0)),
        ((90, 101, 111), (2, 0, 1)),
        ((1, 700, 900), (2, 1, 0)),
    ],
)
@pytest.mark.parametrize("dtype", ["<i4", ">i4"])
def test_transposed_weights_are_written_row_by_row(shape, order, dtype):
    array = np.arange(np.prod(shape)).astype(dtype).reshape(shape).transpose(order)[::-1]
    written = io.BytesIO()
    Weights([Stored(array)]).write(written)
    assert written.getvalue() == array.astype("<i4").tobytes()


def test_a_scale_for_each_row_is_computed_once():
    weights, scales = Stored(floats(50, 40_000).T), Counted(floats(40_000, 1))
    negated = Derived(ops.Negative(), (scales,), scales.dtype, scales.shape)
    written = io.BytesIO()
    Weights([Derived(ops.Multiply(), (weights, negated), weights.dtype, weights.shape)]).write(written)
    assert written.getvalue() == (weights.view * -scales.view).tobytes()
    assert scales.bytes_read == scales.nbytes


def test_the_source_model_s_own_weights_are_not_overwritten(tmp_path):
    weight = mapped(tmp_path / "model.bin", floats(100))
    before = (tmp_path / "model.bin").read_bytes()
    with pytest.raises(OptionError, match="holds the source model's weights"):
        write(build(lambda b, x: x + b.const(weight) * 2.0, x=(100,)), tmp_path / "model.xml")
    assert (tmp_path / "model.bin").read_bytes() == before


def test_a_source_that_was_rewritten_since_it_was_read_is_refused(tmp_path):
    graph = build(lambda b: b.const(mapped(tmp_path / "source", floats(100, 100))))
    (tmp_path / "source").write_bytes(b"a new export")
    with pytest.raises(ModelError, match="has changed since it was read"):
        write(graph, tmp_path)


def test_a_source_that_was_replaced_still_gives_its_old_weights(tmp_path):
    weights, written = floats(BLOCK_BYTES), io.BytesIO()
    tensor = mapped(tmp_path / "source", weights)
    (tmp_path / "source").unlink()
    mapped(tmp_path / "source", weights + 1)
    Weights([tensor]).write(written)
    assert written.getvalue() == weights.tobytes()
