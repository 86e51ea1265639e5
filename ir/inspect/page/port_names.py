"""What each port of an op is for, by the op's type. Inputs come before the arrow, and outputs after it."""

from __future__ import annotations

from ...wiring import Node

_PORTS = {
    "LSTMSequence": "X H C lengths W R B -> Y Ho Co",
    "GRUSequence RNNSequence": "X H lengths W R B -> Y Ho",
    "LSTMCell": "X H C W R B -> Ho Co",
    "GRUCell RNNCell": "X H W R B -> Ho",
    "Loop": "trip_count condition",
    "If": "condition",
    "ReadValue": "initial_value",
    "Assign": "new_value",
    "MatMul": "A B",
    "Convolution GroupConvolution": "data weights",
    "ConvolutionBackpropData GroupConvolutionBackpropData": "data weights output_shape",
    "BatchNormInference": "data gamma beta mean variance",
    "Reshape": "data shape",
    "Broadcast": "data shape axes",
    "Transpose": "data order",
    "Squeeze Unsqueeze MVN NormalizeL2 Reverse": "data axes",
    "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2": "data axes",
    "ReduceLogicalAnd ReduceLogicalOr": "data axes",
    "Split CumSum": "data axis",
    "VariadicSplit": "data axis lengths",
    "Gather": "data indices axis",
    "GatherElements GatherND": "data indices",
    "ScatterUpdate ScatterElementsUpdate ScatterNDUpdate": "data indices updates axis",
    "Slice": "data start stop step axes",
    "StridedSlice": "data begin end stride",
    "Pad": "data before after value",
    "Tile": "data repeats",
    "Select": "condition then else",
    "Range": "start stop step",
    "ReverseSequence": "data lengths",
    "OneHot": "indices depth on off",
    "TopK": "data k -> values indices",
    "PReLU": "data slope",
    "FakeQuantize": "data input_low input_high output_low output_high",
}
_BY_TYPE = {type: ports for types, ports in _PORTS.items() for type in types.split()}


def port_names(node: Node) -> tuple[list[str], list[str]]:
    """A name for each input, and one for each output. A port that the table lacks has its position."""
    inputs, _, outputs = _BY_TYPE.get(node.type, "").partition("->")
    return _padded(inputs.split(), len(node.layer.inputs)), _padded(outputs.split(), len(node.layer.outputs))


def _padded(names: list[str], count: int) -> list[str]:
    return [names[place].replace("_", " ") if place < len(names) else str(place) for place in range(count)]
