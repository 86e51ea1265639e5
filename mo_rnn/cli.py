"""The command line."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

from . import pipeline
from .errors import ConversionError
from .options import InputSpec, Options
from .registry import Registry


def run() -> None:
    parser = argparse.ArgumentParser(prog="mo_rnn")
    parser.add_argument("--input_model", type=Path, required=True)
    parser.add_argument("--output_dir", type=Path, default=Path())
    parser.add_argument("--model_name")
    parser.add_argument("--input", default="")
    parser.add_argument("--output", default="")
    args = parser.parse_args()
    inputs = tuple(
        InputSpec(name, tuple(None if d in ("?", "-1") else int(d) for d in shape.split(",") if d) if bracket else None)
        for name, bracket, shape in re.findall(r"([^,\[]+)(\[(.*?)\])?,?", args.input)
    )
    options = Options(inputs, tuple(filter(None, args.output.split(","))), args.model_name or args.input_model.stem)
    registry = Registry()
    try:
        graph = pipeline.rewrite(pipeline.extract(args.input_model, options, registry), options, registry)
        registry.emitter().function(graph, args.output_dir / f"{options.model_name}.xml", options)
    except ConversionError as error:
        error.file = error.file or args.input_model.name
        sys.exit(f"error: {error}")
