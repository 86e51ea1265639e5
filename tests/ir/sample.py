"""A small IR with one of everything, and ways to write and inspect IRs.

`python -m tests.ir.sample` writes it to data/, under this release's version. Those files are never rewritten: every
later release must still open them.
"""

import json
from pathlib import Path

import numpy as np

from mo_rnn import __version__, ops
from mo_rnn.graph import control
from mo_rnn.graph.graph import Origin
from mo_rnn.ir.inspect.command import main
from mo_rnn.ir.write.emitter import emit
from mo_rnn.options import Options
from tests.helpers import build, floats, rewrite

DATA = Path(__file__).parent / "data"
RELEASED = DATA / "sample-0.1.0.xml"

W, R, DECAY = floats(4, 3), floats(4, 4, scale=0.5), floats(4, scale=0.5)


def sample_graph():
    def network(b, x, negate):
        b.origin = Origin("encoder")
        cell = ops.Cell("rnn", 4, (ops.TANH,))
        y, last = b.add_all(ops.RNNSequence(cell, "h", batch_dim=1, sequence_dim=0), x, W, R)

        b.origin = Origin("smoother")

        def step(b, iteration, states, slices):
            smooth = b.add(ops.Sin(), states[0] * b.const(DECAY) + slices[0])
            return control.Step([smooth], [smooth])

        (smoothed,) = control.loop(b, step, [last], [y]).stacks
        b.origin = Origin("sign")
        (signed,) = control.branch(b, negate, lambda b: [-smoothed], lambda b: [smoothed + 1.0])
        b.origin = Origin("sum")
        total = b.read_state("total", last) + last
        b.assign_state("total", total)
        return signed, total

    return build(network, x=("T", 2, 3), negate=(bool, ()))


def sample_outputs(x, negate):
    """What the first call gives."""
    hidden = [np.zeros((2, 4))]
    for row in x:
        hidden.append(np.tanh(row @ W.T + hidden[-1] @ R.T))
    smooth = [hidden[-1]]
    for row in hidden[1:]:
        smooth.append(np.sin(smooth[-1] * DECAY + row))
    return [-np.array(smooth[1:]) if negate else np.array(smooth[1:]) + 1, 2 * hidden[-1]]


def peephole_graph(steps, directions=("forward",)):
    """An LSTM that no kernel takes."""

    def network(b, x):
        b.origin = Origin("memory")
        cell = ops.Cell("lstm", 4, (ops.SIGMOID, ops.TANH, ops.TANH))
        layers = [ops.RNNSequence(cell, "ifco", batch_dim=0, sequence_dim=1, direction=way) for way in directions]
        return [
            b.add_all(layer, *ops.Ports(x, floats(16, 3), floats(16, 4), peepholes=floats(3, 4)))[0] for layer in layers
        ]

    return build(network, x=(1, steps, 3))


def write(graph, xml):
    """Writes a graph that holds only the IR's ops as it is."""
    emit(graph, xml, Options(model_name="sample"))
    return xml


def write_sample(xml):
    return write(rewrite(sample_graph()), xml)


def edited(folder, old, new, source=RELEASED):
    """A copy of an IR, with the first `old` in its XML replaced."""
    text = source.read_text("utf-8")
    assert old in text
    (folder / "edited.bin").write_bytes(source.with_suffix(".bin").read_bytes())
    (folder / "edited.xml").write_text(text.replace(old, new, 1), "utf-8")
    return folder / "edited.xml"


def inspect(capsys, *arguments):
    """The exit status and the output of `mo_rnn inspect`."""
    status = main([str(argument) for argument in arguments])
    output = capsys.readouterr().out
    return status, json.loads(output) if "--json" in arguments else output


if __name__ == "__main__":
    write_sample(DATA / f"sample-{__version__}.xml")
