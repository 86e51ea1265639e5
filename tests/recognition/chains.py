"""Writes unrolled chains as ONNX models, and converts and runs them."""

import mo_rnn
from tests.generated import oracle
from tests.generated.builder import FLOAT
from tests.generated.recurrences.algebra import Algebra
from tests.generated.shrinking import pruned
from tests.helpers import compile_ir

WIDTH = 4


def written(chain, steps, length=None):
    """`chain(net, x, steps)` for an x of [2, length, WIDTH]."""
    net = Algebra("rolling")
    return pruned(net.model([("x", FLOAT, [2, length or steps, WIDTH])], [chain(net, "x", steps)]))


def expected(chain, x, steps=None):
    return oracle.session(written(chain, steps or x.shape[1], x.shape[1])).run(None, {"x": x})


def converted(proto, folder, **options):
    model = mo_rnn.convert_model(proto, **options)
    return model, compile_ir(model.save(folder / "model.xml"))


def pick(net, x, step):
    return net.op("Gather", x, net.ints(step), axis=1)


def stack(net, items):
    return net.op("Concat", *(net.unsqueeze(item, 1) for item in items), axis=1)


def waves(net, inputs):
    weight, h, history = net.weight(WIDTH), None, []
    for x in inputs:
        history.append(h := net.op("Sin", net.add(net.mul(h, weight), x)))
    return history


def plain(net, x, steps):
    return stack(net, waves(net, [pick(net, x, step) for step in range(steps)]))


def last_state_only(net, x, steps):
    return waves(net, [pick(net, x, step) for step in range(steps)])[-1]


def trimmed_blocks(net, x, steps, use=lambda net, x: x):
    """As in Mamba: a padded convolution that is cut back to the length, a chain, and a residual."""
    for _ in range(3):
        padded = net.op("Conv", net.op("Transpose", x, perm=[0, 2, 1]), net.weight(WIDTH, WIDTH, 3), pads=[2, 2])
        trimmed = net.op("Transpose", net.slice(padded, 2, 0, steps), perm=[0, 2, 1])
        x = net.add(x, net.add(plain(net, use(net, trimmed), steps), trimmed))
    return x
