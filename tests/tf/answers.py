"""The models that make_tf1.py and make_tf2.py export, with TensorFlow's own answers."""

from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).parent / "fixtures"


def calls(name):
    """The inputs and the outputs of each call, by name."""
    found = {}
    with np.load(FIXTURES / name / "answers.npz") as arrays:
        for key, array in arrays.items():
            call, side, tensor = key.split("/")
            found.setdefault(call, {"in": {}, "out": {}})[side][tensor] = array
    return [(call["in"], call["out"]) for call in found.values()]


def assert_matches(compiled, name):
    """Makes the fixture's calls in order, and compares each output that the IR has."""
    request = compiled.create_infer_request()
    for inputs, outputs in calls(name):
        got = request.infer({port: inputs[min(port.names & inputs.keys())] for port in compiled.inputs})
        for port in compiled.outputs:
            expected = outputs[min(port.names & outputs.keys())]
            assert (got[port].dtype, got[port].shape) == (expected.dtype, expected.shape), port.names
            np.testing.assert_allclose(got[port], expected, atol=1e-4, rtol=1e-4, err_msg=str(port.names))
