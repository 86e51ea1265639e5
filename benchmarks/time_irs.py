"""Checks the IRs of one case against its recorded answers, or times them and prints the figures as JSON.

compare.py runs it as a process of its own: a bad IR can crash the runtime, and compare.py must stay small, since a
converter's peak memory counts its parent's.
"""

import argparse
import json
import os
import statistics
import time
from functools import partial
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import numpy as np
import openvino as ov

LATENCIES = ("infer_ms", "infer_run1_ms")
SECONDS_A_RUN = 1.0
FEWEST_CALLS = 6


class Case:
    def __init__(self, folder):
        self.spec = json.loads((folder / "case.json").read_text(encoding="utf-8"))
        self.runs = [dict(np.load(path)) for path in sorted(folder.glob("run*.npz"))]

    def feeds(self, model, run):
        """The run's inputs by port: through their names where the IR kept them, else by position."""
        ports = {name.removesuffix(":0"): index for index, port in enumerate(model.inputs) for name in port.names}
        names = self.spec["inputs"] or [""] * len(model.inputs)
        return {ports.get(name.removesuffix(":0"), index): run[f"in{index}"] for index, name in enumerate(names)}

    def is_right(self, model):
        """Any output may stand for an answer, so that no converter is called wrong for its order."""
        for run in self.runs:
            outputs = model.create_infer_request().infer(self.feeds(model, run)).to_tuple()
            for answer in (array for key, array in run.items() if key.startswith("out")):
                allowed = self.spec["tolerance"] * max(1, np.abs(answer).max())
                if not any(got.shape == answer.shape and np.abs(got - answer).max() <= allowed for got in outputs):
                    return False
        return True


def load(xml, threads, precision, shapes=None):
    core = ov.Core()
    config = {"INFERENCE_NUM_THREADS": threads} | ({"INFERENCE_PRECISION_HINT": "f32"} if precision == "f32" else {})
    if shapes is None:
        return core.compile_model(xml, "CPU", config)
    model = core.read_model(xml)
    model.reshape(shapes)
    return core.compile_model(model, "CPU", config)


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def latencies(calls):
    """The median milliseconds of each (request, feeds). They take turns, so that a busy machine slows all alike."""
    samples = [[] for _ in calls]
    deadline = time.perf_counter() + SECONDS_A_RUN
    while len(samples[0]) < FEWEST_CALLS or time.perf_counter() < deadline:
        for (request, feeds), times in zip(calls, samples):
            request.infer(feeds)  # brings this model's weights back into the cache
            times.append(seconds(partial(request.infer, feeds, share_outputs=True)))
    return [1000 * statistics.median(times) for times in samples]


def time_irs(case, xmls, threads, precision, fixed_shapes):
    loaders = [partial(load, xml, threads, precision) for xml in xmls]
    figures = [{"load_s": min(seconds(loader) for _ in range(2))} for loader in loaders]
    models = [loader() for loader in loaders]
    for column, run in zip(LATENCIES, case.runs):
        calls = []
        for model, loader in zip(models, loaders):
            feeds = case.feeds(model, run)
            timed = loader({port: list(x.shape) for port, x in feeds.items()}) if fixed_shapes else model
            calls.append((timed.create_infer_request(), feeds))
        for side, latency in zip(figures, latencies(calls)):
            side[column] = latency
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("xmls", type=Path, nargs="+")
    parser.add_argument("--check", action="store_true", help="only exit with 0 if all are right in float32")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--precision", default="f32")
    parser.add_argument("--fixed-shapes", action="store_true")
    args = parser.parse_args()
    case = Case(args.case)
    if args.check:
        raise SystemExit(not all(case.is_right(load(xml, 1, "f32")) for xml in args.xmls))
    print(json.dumps(time_irs(case, args.xmls, args.threads, args.precision, args.fixed_shapes)))


if __name__ == "__main__":
    main()
