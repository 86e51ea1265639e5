"""ONNX written node by node, with ONNX Runtime's answers: the three recurrent ops, and cells in Scan and Loop."""

import itertools

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .draft import main
from .hand_cells import HandCell
from .onnx_tails import Tail


class Tensor:
    """Its operators add nodes to the graph that is being written."""

    def __init__(self, writer, name):
        self.writer, self.name = writer, name

    def __add__(self, other):
        return self.writer.op("Add", self, other)

    def __mul__(self, other):
        return self.writer.op("Mul", self, other)

    def __sub__(self, other):
        return self.writer.op("Sub", self, other)

    def __rsub__(self, other):
        return self.writer.op("Sub", other, self)


class Writer:
    """Also the `math` of a hand-written cell."""

    def __init__(self, draft):
        self.draft, self.nodes, self.constants, self.numbers = draft, [], [], itertools.count()
        self.uses_gemm = draft.chance(0.5)

    def tensor(self, value=None):
        """A new tensor; with a value, a constant."""
        tensor = Tensor(self, f"t{next(self.numbers)}")
        if value is not None:
            array = np.asarray(value, np.float32 if isinstance(value, float) else None)
            self.constants.append(numpy_helper.from_array(array, tensor.name))
        return tensor

    def op(self, op_type, *inputs, outputs=1, **attributes):
        names = ["" if x is None else (x if isinstance(x, Tensor) else self.tensor(x)).name for x in inputs]
        results = [self.tensor() for _ in range(outputs)]
        self.nodes.append(helper.make_node(op_type, names, [x.name for x in results], **attributes))
        return results if outputs > 1 else results[0]

    def body(self, input_types, function):
        outer, self.nodes = self.nodes, []
        inputs = [self.tensor() for _ in input_types]
        outputs = [helper.make_empty_tensor_value_info(self.op("Identity", x).name) for x in function(*inputs)]
        declared = [helper.make_tensor_value_info(x.name, *type) for x, type in zip(inputs, input_types)]
        graph, self.nodes = helper.make_graph(self.nodes, "body", declared, outputs), outer
        return graph

    def affine(self, x, matrix, bias):
        return self.op("Gemm", x, matrix.T, bias, transB=1) if self.uses_gemm else self.op("MatMul", x, matrix) + bias

    def concat(self, parts):
        return self.op("Concat", *parts, axis=1)

    def split(self, x, count):
        return self.op("Split", x, axis=1, outputs=count)

    def sigmoid(self, x):
        return self.op("Sigmoid", x)

    def tanh(self, x):
        return self.op("Tanh", x)


class Network(Writer):
    """Sequences are time major."""

    def __init__(self, draft):
        super().__init__(draft)
        self.features, self.states = draft.size(), []
        x = self.input(draft.floats("x", draft.time, draft.batch, self.features))
        for _ in range(draft.pick(1, 1, 2)):
            x = draft.pick(self.fused, self.fused, self.scan, self.loop)(x)
        tails = [Tail(self, x, [draft.time, draft.batch, self.features]) for _ in range(draft.pick(1, 1, 2))]
        self.outputs = [*(tail.x for tail in tails), *self.states]

    def input(self, feed):
        return Tensor(self, feed.name)

    def fused(self, x):
        draft, kind, units = self.draft, self.draft.pick("LSTM", "LSTM", "GRU", "GRU", "RNN"), self.draft.size()
        direction = draft.pick("forward", "reverse", "bidirectional")
        sides, rows = 1 + (direction == "bidirectional"), units * {"LSTM": 4, "GRU": 3, "RNN": 1}[kind]
        activations = {"LSTM": ["HardSigmoid", "Tanh", "Softsign"], "GRU": ["Sigmoid", "Relu"], "RNN": ["Softsign"]}
        unusual = draft.some(0.08, clip=0.8, activations=activations[kind] * sides)
        options = draft.some(0.5, linear_before_reset=1) if kind == "GRU" else {}
        options |= draft.some(0.1, input_forget=1) if kind == "LSTM" else {}
        peepholes = draft.weight([sides, 3 * units]) if kind == "LSTM" and draft.chance(0.1) else None
        lengths = self.input(draft.lengths()) if draft.chance(0.4) else None
        draft.count(sides, plain=not unusual and peepholes is None)
        draft.note(
            kind, direction=direction, lengths=bool(lengths), peepholes=peepholes is not None, **unusual, **options
        )

        weights = [draft.weight([sides, rows, width]) for width in (self.features, units)]
        bias = draft.weight([sides, 2 * rows]) if draft.chance(0.8) else None
        initial = [
            self.input(draft.floats("state", sides, draft.batch, units)) if draft.chance(0.4) else None
            for _ in range(1 + (kind == "LSTM"))
        ]
        operands = [x, *weights, bias, lengths, *initial, *[peepholes] * (kind == "LSTM")]
        options |= {"hidden_size": units, "direction": direction, **unusual}
        y, *finals = self.op(kind, *operands, outputs=1 + len(initial), **options)
        self.states += [final for final in finals if draft.chance(0.5)]
        self.features = sides * units
        return self.op("Reshape", self.op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1])

    def hand_cell(self):
        draft, cell = self.draft, HandCell(self.draft, self.features)
        self.features = cell.units
        return cell, [self.input(draft.floats("state", draft.batch, cell.units)) for _ in range(cell.state_count)]

    def finals(self, results):
        self.states += [final for final in results[:-1] if self.draft.chance(0.5)]
        return results[-1]

    def scan(self, x):
        cell, initial = self.hand_cell()
        directions = self.draft.some(0.3, scan_input_directions=[1], scan_output_directions=[1])
        self.draft.note("Scan", **directions)

        def step(*inputs):
            states = cell.step(self, inputs[-1], inputs[:-1])
            return [*states, states[0]]

        body = self.body([(TensorProto.FLOAT, None)] * (len(initial) + 1), step)
        return self.finals(
            self.op("Scan", *initial, x, outputs=len(initial) + 1, body=body, num_scan_inputs=1, **directions)
        )

    def loop(self, x):
        cell, initial = self.hand_cell()
        self.draft.note("Loop")

        def step(iteration, proceed, *states):
            states = cell.step(self, self.op("Gather", x, iteration), states)
            return [proceed, *states, states[0]]

        types = [(TensorProto.INT64, []), (TensorProto.BOOL, []), *[(TensorProto.FLOAT, None)] * len(initial)]
        steps = self.op("Gather", self.op("Shape", x), 0)
        return self.finals(
            self.op("Loop", steps, True, *initial, outputs=len(initial) + 1, body=self.body(types, step))
        )


def plain_onnx(draft):
    network = Network(draft)
    inputs = [
        helper.make_tensor_value_info(feed.name, helper.np_dtype_to_tensor_dtype(np.dtype(feed.dtype)), feed.shape)
        for feed in draft.feeds
    ]
    outputs = [helper.make_tensor_value_info(x.name, TensorProto.FLOAT, None) for x in network.outputs]
    graph = helper.make_graph(network.nodes, "model", inputs, outputs, network.constants)
    opset = helper.make_opsetid("", draft.pick(13, 14, 17))
    onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=8), draft.folder / "model.onnx")
    draft.finish_onnx(format="onnx")


if __name__ == "__main__":
    main(onnx=plain_onnx)
