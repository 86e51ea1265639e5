"""What consecutive calls should give. State and time are learnt from how the source behaves, never from the IR."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from .. import ops
from ..errors import ConversionError
from ..graph.graph import Node, Value
from ..options import Options
from .comparison import is_near
from .compiled import Arrays, Compiled
from .interface import Interface
from .references import Reference, Rejected
from .state_pairs import Pairing, find_pairs
from .time_axis import Recurrence, Spread, recurrences

_MOST_STARTS = 40
_PREFIXES = (
    3  # an output with no time axis needs a run for each call, so only these first calls and the last are checked
)


class Stream:
    """After `learn`, calls are answered in one of three ways.

    With a `recurrence`, they are chunks of one sequence, which the source takes whole. Without, the source makes the
    same calls, with the `pairs` fed back. If the IR has state that this cannot show, only the first call is answered.
    """

    def __init__(
        self, reference: Reference, interface: Interface, compiled: Compiled, options: Options, tolerance: float
    ) -> None:
        self._reference, self._interface, self._compiled, self._options = reference, interface, compiled, options
        self._file, self._tolerance = reference.file, tolerance
        self.is_asked = options.stateful or options.expose_states
        self.has_state = bool(self.is_asked or compiled.states or self._file.graph.reads)
        self.pairs = {self._file.port_named(x): self._file.port_named(y) for x, y in options.state_pairs}
        self._has_added_state = len(compiled.states) > len(interface.hidden) + len(self._file.graph.reads)
        self.recurrence: Recurrence | None = None
        self.unchecked: list[str] = []
        self.doubt = ""  # why a mismatch may be our misreading of the source
        self._starts: dict[tuple[tuple[int, ...], ...], Arrays] = {}
        if not self.is_asked and (lost := [name for name in interface.hidden if name not in self.pairs]):
            raise ConversionError(f"verification failed: the IR lacks the input {lost[0]!r}")

    def run(self, call: Arrays) -> Arrays:
        """All outputs of one call from a fresh state. The call may give hidden inputs too."""
        start = {} if call.keys() >= set(self._interface.hidden) else self._start(call)
        return self._reference.run([start | call], list(self._file.outputs))[0]

    def forget_starts(self) -> None:
        """Another reference may take other shapes."""
        self._starts.clear()

    def answers(self, calls: Sequence[Arrays], names: Sequence[str]) -> list[Arrays]:
        if self.recurrence and len(calls) > 1:
            return self._parts_of_whole(self.recurrence, calls, names)
        answerable = calls[:1] if self._has_added_state else calls
        return self._fed_back(answerable, names)

    def learn(self, calls: Sequence[Arrays]) -> None:
        """From three calls of one size."""
        if not self.is_asked:
            return
        self.run(calls[0])
        recurrence = self._find_recurrence(calls)
        if recurrence is None:
            self._refuse_hidden_data(calls)
        pairing = self._find_pairs(calls, recurrence)
        self.pairs |= pairing.pairs
        if pairing.left_out and len(self._interface.inputs) > 1:
            names = " or ".join(map(repr, pairing.left_out))
            self.unchecked.append(
                f"whether {names} is a state too: an output could continue it, but the IR takes it as an input"
            )
        if recurrence and not self._works_in_frames(recurrence):
            self.recurrence = recurrence
            is_proved = self._chunks_give_whole(recurrence, calls)
            if self._options.expose_states and not is_proved and self._may_be_misread(recurrence, pairing):
                self.doubt = "it is not certain which outputs are to be fed back"
            return
        if self._has_added_state:
            self.unchecked.append("a stream's calls after the first, since the source cannot take them as one sequence")
            return
        if lost := [name for name in self._interface.hidden if name not in self.pairs]:
            raise ConversionError(f"verification failed: the IR keeps {lost[0]!r} as state, but no output continues it")
        if not pairing.is_certain and (self._interface.hidden or self._options.scale):
            self.doubt = "the source does not show which output continues which input"
            self.unchecked.append(f"the choice of states, since {self.doubt}; name the pairs with --transform")
        elif recurrence and recurrence.is_causal and not self._chunks_give_whole(recurrence, calls):
            self.unchecked.append("the stream as a whole: the source's frames do not give what one long sequence gives")
        elif not recurrence and (node := next(filter(_starts_afresh, self._file.graph.all_nodes()), None)):
            self.unchecked.append(f"whether {node.origin} works along time, and so needs the steps of the call before")

    def _find_recurrence(self, calls: Sequence[Arrays]) -> Recurrence | None:
        """The likeliest time axis. It prefers one that is causal, then one that is free, then one in more inputs."""

        def rank(found: Recurrence) -> tuple[bool, bool, bool, int]:
            axes = found.time.axes.items()
            is_free_in_file = any(axis not in self._file.fixed for axis in axes)
            return found.is_causal, is_free_in_file, any(axis in self._interface.free for axis in axes), len(axes)

        state_outputs = self._file.outputs.keys() - set(self._interface.outputs)
        found = sorted(recurrences(self.run, calls, state_outputs, self._tolerance), key=rank, reverse=True)
        if any(rank(x) == rank(found[0]) and x.time.axes != found[0].time.axes for x in found):
            self.doubt = "more than one axis of the source could be time"
        return found[0] if found else None

    def _refuse_hidden_data(self, calls: Sequence[Arrays]) -> None:
        """Fails if the IR keeps an input as state, although the source steps along it as along a sequence."""
        for name in self._interface.hidden:
            shapes = {self._start(calls[0])[name].shape}
            shapes |= {x.shape for x in self.run(calls[0]).values() if x.ndim == self._file.inputs[name].rank}
            for shape in sorted(shape for shape in shapes if self._may_have(name, shape)):
                dtype, generator = self._file.inputs[name].dtype, np.random.default_rng(0)
                filled = [{name: generator.uniform(-1, 1, shape).astype(dtype)} | calls[0] for _ in calls]
                found = recurrences(self.run, filled, (), self._tolerance, led_by=name)
                if any(x.is_causal and x.spreads for x in found):
                    raise ConversionError(
                        f"verification failed: the IR keeps {name!r} as state, but the source reads it as a sequence"
                    )

    def _may_have(self, name: str, shape: tuple[int, ...]) -> bool:
        return all(dim == size for dim, size in zip(self._file.inputs[name].shape, shape) if isinstance(dim, int))

    def _find_pairs(self, calls: Sequence[Arrays], recurrence: Recurrence | None) -> Pairing:
        """Finds the pairs of the inputs that the IR hides, or with `--expose_states` of all that are no sequence."""
        sequences, spreads = (recurrence.time.axes, recurrence.spreads) if recurrence else ({}, {})
        data = {*sequences, *map(self._file.port_named, self._options.data_inputs)}
        others = [name for name in self._interface.inputs if name not in data]
        outputs = [name for name in self._file.outputs if name not in (*spreads, *self.pairs.values())]
        states, rivals = (others, []) if self._options.expose_states else (self._interface.hidden, others)
        states = [name for name in states if name not in self.pairs]
        if not states and not rivals:
            return Pairing({})
        generator = np.random.default_rng(0)  # a state of zeros may hide what depends on it
        start = {name: generator.uniform(0, 1, x.shape).astype(x.dtype) for name, x in self._start(calls[0]).items()}
        return find_pairs(self.run, start | calls[0], states, outputs, rivals)

    def _works_in_frames(self, recurrence: Recurrence) -> bool:
        """Whether to compare call by call, as for a file that fixes the length and passes its own state.

        Such a model may look ahead within a call, so its calls need not add up to one long sequence.
        """
        is_fixed = all(
            axis in self._file.fixed and axis not in self._interface.resized for axis in recurrence.time.axes.items()
        )
        has_own_state = bool(self.pairs or self._file.graph.reads)
        must_add_up = recurrence.is_causal and (recurrence.spreads or self._has_added_state)
        return is_fixed and has_own_state and not must_add_up

    def _may_be_misread(self, recurrence: Recurrence, pairing: Pairing) -> bool:
        has_others = len(self._interface.inputs) > len(recurrence.time.axes) + len(recurrence.time.counters)
        return has_others and not (pairing.pairs and pairing.is_certain and not self._has_added_state)

    def _chunks_give_whole(self, recurrence: Recurrence, calls: Sequence[Arrays]) -> bool:
        chunks, names = recurrence.time.as_chunks(calls), self._interface.outputs
        try:
            answers = zip(self._fed_back(chunks, names), self._parts_of_whole(recurrence, chunks, names))
            return all(is_near(fed[name], part[name], self._tolerance) for fed, part in answers for name in part)
        except Rejected:
            return False

    def _fed_back(self, calls: Sequence[Arrays], names: Sequence[str]) -> list[Arrays]:
        start = self._start(calls[0])
        return self._reference.run([start | call for call in calls], names, self.pairs)

    def _parts_of_whole(self, recurrence: Recurrence, calls: Sequence[Arrays], names: Sequence[str]) -> list[Arrays]:
        """Runs the source on the joined calls, and cuts its outputs into each call's part.

        An output with no time axis is the answer for everything fed up to that call.
        """
        time = recurrence.time
        (whole,) = self._fed_back([time.joined(calls)], names)
        ends = list(itertools.accumulate(map(time.length, calls)))
        spreads = {name: Spread(spread.axis) for name, spread in recurrence.spreads.items() if name in names}
        for name, spread in spreads.items():
            if whole[name].shape[spread.axis] != ends[-1]:  # its blocks may change with the batch
                first = self.run(calls[0])[name]
                spreads[name] = spread.fitted(whole[name], first, ends[0], ends[-1], self._tolerance) or spread
        answers = []
        for count, (start, stop) in enumerate(itertools.pairwise([0, *ends]), 1):
            so_far = whole if count == len(calls) else {}
            if count <= _PREFIXES and not so_far and not spreads.keys() >= set(names):
                (so_far,) = self._fed_back([time.joined(calls[:count])], names)
            parts = {name: spread.steps(whole[name], start, stop, ends[-1]) for name, spread in spreads.items()}
            answers.append(so_far | parts)
        return answers

    def _start(self, call: Arrays) -> Arrays:
        """Zeros for the hidden inputs, in the first shapes that the source takes."""
        key = tuple(call[name].shape for name in self._interface.inputs)
        if key not in self._starts:
            *earlier, last = self._possible_starts(call)
            self._starts[key] = next((start for start in earlier if self._is_taken(start | call)), last)
        return self._starts[key]

    def _is_taken(self, call: Arrays) -> bool:
        try:
            if not all(x.size for x in call.values()):  # ONNX Runtime joins an empty tensor of any shape, into garbage
                self._file.with_inputs({name: (call[name].dtype, call[name].shape) for name in self._file.inputs})
            (answers,) = self._reference.run([call], self._interface.outputs)
        except (ConversionError, Rejected):
            return False
        return all(array.size for array in answers.values())

    def _possible_starts(self, call: Arrays) -> Iterator[Arrays]:
        """Zeros for the hidden inputs, in each shape worth trying.

        A free axis gets the size that the IR declares for it, or else 0, the size of an input's free axis, or 1.
        """
        shapes = {name: self._state_shape(name) for name in self._interface.hidden}
        inputs = self._interface.inputs
        given = [
            n for name in inputs for axis, n in enumerate(call[name].shape) if (name, axis) not in self._file.fixed
        ]
        sizes = list(dict.fromkeys([0, *sorted(given), 1]))
        count = max((shape.count(None) for shape in shapes.values()), default=0)
        choices = [*((size,) * count for size in sizes), *itertools.product(sizes, repeat=count)]
        for choice in list(dict.fromkeys(choices))[:_MOST_STARTS]:
            start = {}
            for name, shape in shapes.items():
                free = iter(choice)
                start[name] = np.zeros([next(free) if n is None else n for n in shape], self._file.inputs[name].dtype)
            yield start

    def _state_shape(self, name: str) -> list[int | None]:
        x = self._file.inputs[name]
        declared = self._compiled.variable_shape([name, *x.node.op.aliases]) or [None] * x.rank
        is_per_row = bool(self._interface.resized)  # then the IR's variable may hold more rows than the source takes
        return [dim if isinstance(dim, int) else None if is_per_row else size for dim, size in zip(x.shape, declared)]


def _starts_afresh(node: Node) -> bool:
    """Whether it puts constants before the first step of some axis, which is wrong in a stream if that is time."""
    match node.op:
        case ops.TransposedConvolution() | ops.CumSum():
            return True
        case ops.Windowed():
            return any(node.op.pads_begin)
        case ops.Pad():
            return any(amount != 0 for amount in node.inputs[1].type.content or [None])
        case ops.Concat():
            return node.output.dtype.kind == "f" and _is_filler(node.inputs[0])
        case ops.RNNSequence():
            return _is_filler(ops.Ports(*node.inputs).h0)
    return False


def _is_filler(x: Value | None) -> bool:
    return x is None or bool(x.constant or (x.made_by(ops.Broadcast) and x.node.inputs[0].constant))
