"""The decorators that declare what a plugin offers. The built-in plugins use nothing else.

Each decorator records an entry. With `override=True` it replaces another plugin's entry of the same name; without it,
two entries of one name are an error.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..errors import PluginError
from ..options import TARGETS

Function = TypeVar("Function", bound=Callable[..., Any])

PHASES = ("front", "middle", "layout", "deploy", "back", "speed", "legalize")

_signature = functools.cache(inspect.signature)  # each phase asks again, for each kind of op


class FrontEnd(NamedTuple):
    format: str
    recognises: Callable[[Path], bool]
    function: Callable[..., Any]
    override: bool = False

    @property
    def title(self) -> str:
        return f"the front end {self.format!r}"


class Extractor(NamedTuple):
    format: str
    op_type: str
    since: int
    function: Callable[..., Any]
    override: bool = False

    @property
    def title(self) -> str:
        return f"the extractor for {self.format} {self.op_type!r}"


class Replacer(NamedTuple):
    roots: tuple[type, ...]
    phase: str
    function: Callable[..., Any]
    override: bool = False
    at_end: bool = False
    target: str = ""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def title(self) -> str:
        return f"the replacer {self.name!r}"

    @property
    def takes_options(self) -> bool:
        return "options" in _signature(self.function).parameters


class Emitter(NamedTuple):
    name: str
    last_phase: str
    function: Callable[..., Any]
    override: bool = False

    @property
    def title(self) -> str:
        return f"the emitter {self.name!r}"


class Runtime(NamedTuple):
    format: str
    name: str
    function: Callable[..., Any]
    override: bool = False
    keeps_state: bool = True

    @property
    def title(self) -> str:
        return f"the runtime {self.name!r} for {self.format}"


Entry = FrontEnd | Extractor | Replacer | Emitter | Runtime

# The entries of each module, by its name. Declaring changes no conversion: a `Registry` chooses the entries that count.
declared: dict[str, list[Entry]] = {}


def entries_of(function: Callable[..., Any]) -> list[Entry]:
    """What the decorators of `function` have declared."""
    return [entry for entries in declared.values() for entry in entries if entry.function is function]


def latest_entries(module: str) -> list[Entry]:
    """A module's entries, without those that it has declared again, as a reload or a notebook's cell does."""
    entries = declared.get(module, [])
    latest = {purpose(entry): entry.function for entry in entries}
    return list(dict.fromkeys(entry for entry in entries if latest[purpose(entry)] is entry.function))


def purpose(entry: Entry) -> tuple[str, int]:
    """Equal for two entries that do the same job. Extractors for different versions of an op do different jobs."""
    return entry.title, entry.since if isinstance(entry, Extractor) else 0


def _declare(entries: Callable[[Function], Iterable[Entry]]) -> Callable[[Function], Function]:
    module = sys._getframe(2).f_globals.get("__name__", "")  # code that `exec` runs may belong to no module

    def decorate(function: Function) -> Function:
        declared.setdefault(module, []).extend(entries(function))
        return function

    return decorate


def front_end(
    format: str, *, recognises: Callable[[Path], bool], override: bool = False
) -> Callable[[Function], Function]:
    """Declares `load(path, options) -> SourceModel` for the files that `recognises` accepts."""
    return _declare(lambda function: [FrontEnd(format, recognises, function, override)])


def extractor(format: str, *op_types: str, since: int = 0, override: bool = False) -> Callable[[Function], Function]:
    """Declares `extract(b, *inputs, **attributes)`, which returns the op's output, or a tuple or list of them.

    A node with an attribute that the function does not take is refused. A keyword `node` gets the `SourceNode`.
    `since` is the first version of the op that it converts. Of several that fit a node, the highest `since` wins.
    """
    if not op_types:
        raise PluginError(f'an extractor needs a format and an op, as in @extractor("onnx", {format!r})')
    return _declare(lambda function: [Extractor(format, op_type, since, function, override) for op_type in op_types])


def replacer(
    *roots: type, phase: str | tuple[str, ...], at_end: bool = False, target: str = "", override: bool = False
) -> Callable[[Function], Function]:
    """Declares `replace(b, node)` for the nodes whose op is one of `roots`. The function's name is the replacer's.

    The function returns the node's new output or outputs, or a dict from any old values to new ones. To leave the node
    as it is, it returns None, or a `Declined` that gives the reason. A keyword `options` gets the `Options`.

    With the root `Graph`, the function is `rewrite(graph, options)` and may return a new graph. It runs once as the
    phase begins, or with `at_end` as the phase ends.

    With a `target`, such as "cpu", it runs only in conversions for that `--target`.
    """
    phases = (phase,) if isinstance(phase, str) else phase
    if unknown := [name for name in phases if name not in PHASES]:
        raise PluginError(f"there is no phase {unknown[0]!r}; the phases are {', '.join(PHASES)}")
    if not roots or not all(isinstance(root, type) for root in roots):
        raise PluginError('a replacer needs the classes of its ops, as in @replacer(ops.Add, phase="middle")')
    if target and target not in TARGETS:
        raise PluginError(f"there is no target {target!r}; the targets are {', '.join(TARGETS)}")
    return _declare(lambda function: [Replacer(roots, name, function, override, at_end, target) for name in phases])


def emitter(name: str, *, last_phase: str = PHASES[-1], override: bool = False) -> Callable[[Function], Function]:
    """Declares `emit(graph, path, options)`, which writes the graph as `last_phase` leaves it."""
    if last_phase not in (late := PHASES[PHASES.index("deploy") :]):  # earlier, --stateful is not yet applied
        raise PluginError(f"an emitter's last phase is one of {', '.join(late)}, not {last_phase!r}")
    return _declare(lambda function: [Emitter(name, last_phase, function, override)])


def runtime(
    format: str, name: str, *, override: bool = False, keeps_state: bool = True
) -> Callable[[Function], Function]:
    """Declares `start(path, inputs, outputs)`, which opens a model in its own runtime, for `--verify`.

    `inputs` and `outputs` are tensor names. `start` returns a function from a dict of input arrays to the list of
    output arrays. It may raise any error if the runtime is not installed or cannot run this model. The arrays may have
    other sizes than the file declares. `start` is called for each sequence of calls, or once if `keeps_state` is false.
    """
    return _declare(lambda function: [Runtime(format, name, function, override, keeps_state)])
