"""Chooses the inputs to time: the user's own, or else one row of seeded values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import pipeline
from ..analysis.seeded_call import USUAL_STEPS, seeded_call
from ..options import Options
from ..registration.registry import Registry
from ..types.dims import Shape
from ..verify.compiled import Arrays, Compiled
from ..verify.file_model import FileModel
from ..verify.given_arrays import read_given
from ..verify.report import Remarks


def timed_call(
    source: Any, options: Options, registry: Registry, compiled: Compiled, usual: Mapping[str, Shape]
) -> Arrays:
    """The inputs of the timed call. `usual` holds the shapes for which the IR has a special body, if any."""
    if options.tune_with:
        return read_given(options.tune_with, FileModel(source, options, registry), compiled, Remarks())[0]
    # Stop before the layers are lowered, while they still show which axes are time and which inputs are lengths.
    graph = pipeline.convert(pipeline.load(source, options, registry), options, registry, lambda _: None, "deploy")
    return seeded_call(graph, 1 if compiled.states else USUAL_STEPS, usual, seed=0)
