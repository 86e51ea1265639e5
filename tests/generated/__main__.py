"""Converts, streams or resizes random ONNX models, and compares their IRs with ONNX Runtime."""

import argparse
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

from mo_rnn.options import TARGETS

from . import chains, graphs, sizes, streams
from .report import report

GENERATORS = {"streams": streams, "sizes": sizes, "graphs": graphs, "chains": chains}
MODELS_PER_SEED = 100_000


def save(case, stem):
    """Writes the model, and each run's inputs and expected results."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(case.proto, f"{stem}.onnx")
    print(f"{stem}.onnx: {case.options}")
    for number, run in enumerate(case.runs):
        arrays = {f"call{index}/{name}": value for index, call in enumerate(run.calls) for name, value in call.items()}
        arrays |= {f"expected/{name}": run.answers[0][name] for name in case.joins}
        np.savez(f"{stem}_run{number}.npz", **arrays)
        print(f"{stem}_run{number}.npz: {run.about}")


def at_first_shapes(case, afterwards=False):
    """The case with its inputs fixed at the shapes of its first call, and with the runs that keep to those.

    The converter fixes them, or with `afterwards` the runtime.
    """

    def shapes(call):
        return {name: list(array.shape) for name, array in call.items()}

    first = shapes(case.runs[0].calls[0])
    runs = [run for run in case.runs if all(shapes(call) == first for call in run.calls)]
    if runs and afterwards:
        return case._replace(runs=runs, reshapes=True)
    if not runs or {"input", "batch"} & case.options.keys():
        return case
    return case._replace(options=case.options | {"input": first}, runs=runs)


def with_options(generator, options, reshapes):
    """The generator, with these options for each conversion. A model that cannot meet them may be refused."""
    is_static = options.get("target") == "static"

    def make(seed):
        case = generator.make(seed)
        if is_static or reshapes:
            case = at_first_shapes(case, afterwards=not is_static)
        return case._replace(options=case.options | options)

    should_convert = () if is_static or "forms" in options else generator.SHOULD_CONVERT
    return SimpleNamespace(**vars(generator) | {"make": make, "SHOULD_CONVERT": should_convert})


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("generator", choices=GENERATORS)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help=f"the models' seeds start at {MODELS_PER_SEED} times this")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    parser.add_argument("--only", type=int, nargs="+", metavar="SEED", help="just the models with these seeds")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="also write the models and print their options")
    parser.add_argument("--no_shrinking", action="store_true", help="leave faulty graphs as they are")
    parser.add_argument(
        "--alternate", action="store_true", help="run a graph on one thread or on the default, not both"
    )
    parser.add_argument("--target", choices=TARGETS, help="convert for this target; static also fixes free sizes")
    parser.add_argument("--forms", metavar="FORM", help="give this form to every layer that can take it")
    parser.add_argument("--reshape", action="store_true", help="fix the IR's free sizes with the runtime's reshape()")
    args = parser.parse_args()

    options = {name: value for name in ("target", "forms") if (value := getattr(args, name))}
    generator = with_options(GENERATORS[args.generator], options, args.reshape)
    first = args.seed * MODELS_PER_SEED
    seeds = args.only or range(first, first + args.count)
    if args.save:
        for seed in seeds:
            save(generator.make(seed), args.save / f"{args.generator}_{seed}")
    return not report(
        generator, seeds, args.jobs, verbose=bool(args.only), shrinks=not args.no_shrinking, alternates=args.alternate
    )


if __name__ == "__main__":
    sys.exit(main())
