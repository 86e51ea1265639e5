"""From a TensorFlow file to a source model."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from mo_rnn.plugin import ModelError, OptionError, Options, SourceGraph, SourceModel, SourceNode

from .files import Export, open_export
from .functions import Library
from .interface import declared_input, default_outputs, signature_tensors, with_signature_names
from .nodes import NodeReader, TensorNames, executed, finish
from .variables import VARIABLES, with_saved_values, with_state

_OUTER_CALLS = re.compile(r"^((Stateful)?PartitionedCall(_\d+)?/)+")


def read_model(path: Path, options: Options) -> SourceModel:
    export = open_export(path, options)
    reader = NodeReader(export.file, export.meta.meta_info_def.stripped_op_list.op)
    library = Library(export.graph.library.function, reader)
    signature = export.signature
    fed, fetched = map(signature_tensors, (signature.inputs, signature.outputs) if signature else ((), ()))
    named = [*(spec.name for spec in options.input if spec.name), *options.output]

    nodes = reader.read(export.graph.node, TensorNames(), [*fed.values(), *fetched.values(), *named])
    restore_op = _restore_op(export, nodes)
    if signature:
        nodes = _without_other_calls(nodes, [*fetched.values(), f"{restore_op}:0"])
    nodes = with_saved_values(library.inlined(nodes), restore_op, export.checkpoint)
    nodes, renamed, outputs = with_signature_names(nodes, fed, fetched)

    aliases = _short_names(nodes) | renamed | {old.removesuffix(":0"): new for old, new in renamed.items()}
    flat = SourceModel("tf", SourceGraph(nodes, [], outputs), aliases, ":0")
    cuts = [flat.tensor_named(spec.name) for spec in options.input if spec.name]
    chosen = [flat.tensor_named(name) for name in options.output]
    outputs = outputs or chosen or default_outputs(nodes, cuts)
    if not outputs:
        raise ModelError("no result depends on an input", hint=_NO_OUTPUTS)

    variables = [f"{node.name}:0" for node in nodes if node.op_type in VARIABLES]
    needed, assigned = library.lowered(nodes, [*outputs, *chosen, *cuts], variables)
    needed, effects = with_state(needed, assigned, export.checkpoint)
    reached = {name for node in needed for name in node.outputs}
    for name in (*cuts, *chosen):
        if name not in reached:
            raise OptionError(f"{name!r} lies inside a loop or a branch", hint="Cut before or after it.")

    wanted = {*renamed.values(), *cuts}
    declared = [
        declared_input(node, name)
        for node in nodes
        for name in node.outputs
        if name and (name in wanted or (node.op_type == "Placeholder" and name in reached))
    ]
    graph = finish(needed, [x for x in declared if x], [*chosen, *outputs], effects)
    graph.outputs = outputs
    return flat._replace(graph=graph)


_NO_OUTPUTS = "Name the outputs with --output. A SavedModel must be saved with a signature."


def _restore_op(export: Export, nodes: Sequence[SourceNode]) -> str:
    savers = (node.name for node in nodes if node.name.endswith("/restore_all"))
    return export.meta.saver_def.restore_op_name or next(savers, "")


def _without_other_calls(nodes: list[SourceNode], roots: list[str]) -> list[SourceNode]:
    """Drops the calls that serve other signatures, so that their functions are never read."""
    reached = {node.name for node in executed(nodes, roots)}
    return [node for node in nodes if node.op_type != "PartitionedCall" or node.name in reached]


def _short_names(nodes: Sequence[SourceNode]) -> dict[str, str]:
    """The names that tensors have inside their functions, as a model viewer shows them."""
    tensors = [name for node in nodes if _OUTER_CALLS.match(node.name) for name in node.outputs if name]
    short = {_OUTER_CALLS.sub("", tensor): tensor for tensor in tensors}
    return short | {name.removesuffix(":0"): tensor for name, tensor in short.items()}
