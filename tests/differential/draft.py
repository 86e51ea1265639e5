"""What the generators share. It needs only NumPy, and runs on Python 3.7, as TensorFlow 1 does."""

import json
import sys
import traceback
import zlib
from pathlib import Path

import numpy as np

RUNS = ({"N": 3, "T": 7}, {"N": 1, "T": 12}, {"N": 5, "T": 2})


class Feed:
    """A model input. "N" and "T" in its shape are free; `draw(shape, sizes)` makes its value for one run."""

    def __init__(self, name, shape, dtype, draw):
        self.name, self.shape, self.dtype, self.draw = name, tuple(shape), dtype, draw
        self.free_shape = [None if isinstance(size, str) else size for size in shape]

    def sized(self, sizes):
        return tuple(sizes.get(size, size) for size in self.shape)

    def sample(self, sizes):
        return np.asarray(self.draw(self.sized(sizes), sizes), self.dtype)


class Draft:
    """One case while it is made: its random choices, its inputs, and what is expected of its IR."""

    def __init__(self, folder):
        self.folder = folder
        self.random = np.random.RandomState(zlib.crc32(folder.name.encode()))
        self.batch = self.pick("N", "N", "N", 1, 3)
        self.time = self.pick("T", "T", self.pick(1, self.size(2, 10), self.size(2, 10), self.size(2, 10)))
        self.feeds, self.notes = [], []
        self.layers = 0  # recurrent layers times directions
        self.plain = True  # whether they can all run on native kernels
        self.stateful = False

    def pick(self, *options):
        return options[self.random.randint(len(options))]

    def chance(self, probability):
        return bool(self.random.rand() < probability)

    def size(self, low=2, high=12):
        return int(self.random.randint(low, high + 1))

    def some(self, probability, **options):
        """Each option, with that probability."""
        return {name: value for name, value in sorted(options.items()) if self.chance(probability)}

    def fix(self, batch=False, time=False):
        self.batch = self.size(1, 3) if batch and self.batch == "N" else self.batch
        self.time = self.size(1, 8) if time and self.time == "T" else self.time

    def note(self, what, **options):
        self.notes.append(" ".join([what, *(f"{name}={value}" for name, value in options.items())]))

    def count(self, layers, plain=True):
        self.layers += layers
        self.plain = self.plain and bool(plain)

    def weight(self, shape, name=""):
        """Nowhere zero, and scaled so that gates neither vanish nor saturate."""
        shape = tuple(shape)
        if any(word in name.lower() for word in ("_var", "gamma")):
            return self.random.uniform(0.5, 1.5, shape).astype(np.float32)
        bound = 0.5 if len(shape) < 2 else 1.2 if "embed" in name.lower() else min(0.5, 1.8 / max(shape) ** 0.5)
        return self.random.uniform(-bound, bound, shape).astype(np.float32)

    def feed(self, name, shape, dtype, draw):
        self.feeds.append(Feed(f"{name}{len(self.feeds)}", shape, dtype, draw))
        return self.feeds[-1]

    def floats(self, name, *shape, padded=False):
        def draw(shape, sizes):
            values = self.random.uniform(-1.2, 1.2, shape)
            return values * self._real_steps(*shape[:2])[..., None] if padded else values

        return self.feed(name, shape, "float32", draw)

    def tokens(self, *shape, vocabulary, dtype="int32", padded=False):
        def draw(shape, sizes):
            return self.random.randint(1, vocabulary, shape) * (self._real_steps(*shape) if padded else 1)

        return self.feed("ids", shape, dtype, draw)

    def lengths(self, dtype="int32", shortest=1):
        def draw(shape, sizes):
            return self.random.randint(shortest, sizes.get(self.time, self.time) + 1, shape)

        return self.feed("lengths", [self.batch], dtype, draw)

    def _real_steps(self, batch, time):
        """Padding on the right, on the left, or anywhere."""
        prefix = np.arange(time) < self.random.randint(1, time + 1, (batch, 1))
        holes = (self.random.rand(batch, time) < 0.6) | (np.arange(time) == self.random.randint(time))
        return self.pick(prefix, prefix, prefix[:, ::-1], holes)

    def sample(self, sizes=RUNS[0]):
        return [feed.sample(sizes) for feed in self.feeds]

    def finish(self, model, compute, inputs=None, outputs=(), tolerance=1e-4, **facts):
        """Records `compute(input arrays)` for each run. `inputs` and `outputs` are the source's names for them."""
        for number, sizes in enumerate(RUNS):
            given = self.sample(sizes)
            expected = [np.array(value) for value in compute([value.copy() for value in given])]
            if not all(np.isfinite(value).all() for value in expected):
                raise ValueError("the source model's results are not finite")
            arrays = {f"in{i}": value for i, value in enumerate(given)}
            np.savez(str(self.folder / f"run{number}.npz"), **arrays, **{f"out{i}": x for i, x in enumerate(expected)})
        facts.update(
            model=model,
            about="; ".join([f"batch={self.batch} time={self.time}", *self.notes]),
            inputs=inputs or [feed.name for feed in self.feeds],
            outputs=list(outputs),
            recurrence="kernel" if self.plain else "custom",
            layers=self.layers,
            stateful=self.stateful,
            tolerance=tolerance,
        )
        (self.folder / "case.json").write_text(json.dumps(facts, indent=1))

    def finish_onnx(self, **facts):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(str(self.folder / "model.onnx"), options)
        inputs, outputs = ([port.name for port in ports] for ports in (session.get_inputs(), session.get_outputs()))
        self.feeds = [feed for feed in self.feeds if feed.name in inputs]
        names = [feed.name for feed in self.feeds]
        self.finish("model.onnx", lambda given: session.run(None, dict(zip(names, given))), names, outputs, **facts)


def make_cases(make, root, prefix, count):
    """Has `make(draft)` fill `count` folders. One that the framework cannot export keeps only the reason.

    A folder's name seeds it, and folders that exist are kept, so that a run goes on after a framework has crashed.
    """
    for index in range(3 * count):
        folder = root / f"{prefix}_{index}"
        if len(list(root.glob(f"{prefix}_*/case.json"))) >= count:
            return
        if not folder.exists():
            folder.mkdir(parents=True)
            draft = Draft(folder)
            try:
                make(draft)
            except Exception:
                (folder / "not_exported.txt").write_text("\n".join([*draft.notes, traceback.format_exc()]))


def main(**makers):
    """Arguments: the folder, then `KIND PREFIX COUNT` for each kind of case."""
    root, *jobs = sys.argv[1:]
    for kind, prefix, count in zip(jobs[::3], jobs[1::3], jobs[2::3]):
        make_cases(makers[kind], Path(root), prefix, int(count))
