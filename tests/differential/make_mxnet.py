"""MXNet 1.9: the fused op, Gluon's layers and cells, the older cells, and foreach."""

import mxnet as mx
from mxnet import gluon, sym

from .draft import RUNS, main
from .hand_cells import HandCell

VOCABULARY = 17


class Math:
    sigmoid, tanh = staticmethod(sym.sigmoid), staticmethod(sym.tanh)

    def __init__(self):
        self.arrays, self.symbols = {}, {}

    def constant(self, array):
        name = next((name for name, known in self.arrays.items() if known is array), f"weight{len(self.arrays)}")
        self.arrays[name] = array
        return self.symbols.setdefault(name, sym.var(name, shape=array.shape))

    def affine(self, x, matrix, bias):
        return sym.broadcast_add(sym.dot(x, self.constant(matrix)), sym.expand_dims(self.constant(bias), 0))

    def concat(self, parts):
        return sym.concat(*parts, dim=1)

    def split(self, x, count):
        return list(sym.split(x, count, axis=1))


class Network:
    """Sequences are batch major between layers."""

    def __init__(self, draft):
        self.draft, self.states, self.math, self.features = draft, [], Math(), draft.size()
        x = self.front()
        ways = [self.fused, self.fused, self.gluon_layer, self.gluon_layer, self.foreach]
        for index in range(draft.pick(1, 1, 2)):
            way = draft.pick(*ways, *[self.gluon_cells, self.older_cells] * 3 * (draft.time != "T"))
            draft.note(way.__name__)
            self.prefix = f"layer{index}_"
            x = way(x)
            x = draft.pick(x, x, sym.Dropout(x, 0.3), sym.LayerNorm(x), sym.LeakyReLU(x, act_type="elu"))
        self.symbol = sym.Group([self.head(x), *self.states])

    def front(self):
        draft = self.draft
        kind = draft.pick("plain", "plain", "embedding", "conv")
        draft.note(kind)
        if kind == "embedding":
            ids = draft.tokens(draft.batch, draft.time, vocabulary=VOCABULARY, dtype="float32")
            return sym.Embedding(sym.var(ids.name), input_dim=VOCABULARY, output_dim=self.features)
        x = sym.var(draft.floats("x", draft.batch, draft.time, self.features).name)
        if kind == "conv":
            x = sym.Convolution(sym.swapaxes(x, 1, 2), kernel=(3,), pad=(1,), num_filter=self.features)
            return sym.transpose(sym.relu(sym.BatchNorm(x, fix_gamma=draft.chance(0.5))), (0, 2, 1))
        return x

    def fed(self, *shape):
        return sym.var(self.draft.floats("state", *shape).name)

    def keep(self, states):
        if self.draft.chance(0.4):
            self.draft.note("final state")
            self.states += [sym.identity(state) for state in states]

    def stacked(self):
        """The units, layers and directions of a fused layer."""
        units, depth, directions = self.draft.size(), self.draft.pick(1, 1, 2), self.draft.pick(1, 1, 2)
        self.draft.count(depth * directions)
        self.draft.note("stack", depth=depth, directions=directions)
        self.features = units * directions
        return units, depth, directions

    def fused(self, x):
        mode, (units, depth, directions) = self.draft.pick("lstm", "gru", "rnn_tanh", "rnn_relu"), self.stacked()
        self.draft.note(mode)
        cell = mx.rnn.FusedRNNCell(units, depth, mode, directions == 2, get_next_state=True, prefix=self.prefix)
        states = None
        if self.draft.chance(0.5):
            states = [self.fed(depth * directions, self.draft.batch, units) for _ in cell.state_info]
        y, states = cell.unroll(1, sym.swapaxes(x, 0, 1), states, layout="TNC", merge_outputs=True)
        self.keep(states)
        return sym.swapaxes(y, 0, 1)

    def gluon_layer(self, x):
        kind, features = self.draft.pick(gluon.rnn.LSTM, gluon.rnn.GRU, gluon.rnn.RNN), self.features
        units, depth, directions = self.stacked()
        self.draft.note(kind.__name__)
        options = {"layout": "NTC", "bidirectional": directions == 2, "input_size": features, "prefix": self.prefix}
        layer = kind(units, depth, **options)
        if self.draft.chance(0.6):
            return layer(x)
        y, states = layer(x, [self.fed(depth * directions, self.draft.batch, units) for _ in layer.state_info()])
        self.keep(states)
        return y

    def unroll(self, module, x, **options):
        draft, units = self.draft, self.draft.size()
        kind, is_bidirectional = draft.pick("LSTMCell", "GRUCell", "RNNCell"), draft.chance(0.3)
        draft.note(kind, bidirectional=is_bidirectional, **options)
        cells = [getattr(module, kind)(units, prefix=f"{self.prefix}{side}_") for side in range(1 + is_bidirectional)]
        cell = module.BidirectionalCell(*cells) if is_bidirectional else cells[0]
        draft.count(len(cells))
        self.features = units * len(cells)
        y, states = cell.unroll(draft.time, x, merge_outputs=True, **options)
        self.keep(tree_leaves(states))
        return y

    def gluon_cells(self, x):
        lengths = {"valid_length": sym.var(self.draft.lengths("float32").name)} if self.draft.chance(0.4) else {}
        return self.unroll(gluon.rnn, x, **lengths)

    def older_cells(self, x):
        return self.unroll(mx.rnn, x)

    def foreach(self, x):
        cell = HandCell(self.draft, self.features)
        self.features = cell.units

        def step(frame, states):
            states = cell.step(self.math, frame, states)
            return states[0], states

        initial = [self.fed(self.draft.batch, cell.units) for _ in range(cell.state_count)]
        y, states = sym.contrib.foreach(step, sym.swapaxes(x, 0, 1), initial, self.prefix)
        self.keep(states)
        return sym.swapaxes(y, 0, 1)

    def head(self, x):
        kind = self.draft.pick("steps", "last", "last_real", "mean", "rows")
        self.draft.note(f"head {kind}")
        if kind.startswith("last"):
            lengths = [sym.var(self.draft.lengths("float32").name)] if kind == "last_real" else []
            x = sym.SequenceLast(x, *lengths, use_sequence_length=bool(lengths), axis=1)
        elif kind != "steps":
            x = sym.mean(x, axis=1) if kind == "mean" else sym.reshape(x, (-3, -2))
        x = sym.FullyConnected(x, num_hidden=self.draft.size(), flatten=False)
        return self.draft.pick(x, sym.softmax(x), sym.log_softmax(x))


def tree_leaves(states):
    return [leaf for state in states for leaf in (tree_leaves(state) if isinstance(state, list) else [state])]


def mxnet(draft):
    network = Network(draft)
    symbol, names = network.symbol, [feed.name for feed in draft.feeds]
    shapes, _, auxiliary_shapes = symbol.infer_shape(**{feed.name: feed.sized(RUNS[0]) for feed in draft.feeds})

    def parameters(listed, shapes):
        drawn = {name: draft.weight(shape, name) for name, shape in zip(listed, shapes) if name not in names}
        return {name: mx.nd.array(network.math.arrays.get(name, array)) for name, array in drawn.items()}

    arguments = parameters(symbol.list_arguments(), shapes)
    auxiliary = parameters(symbol.list_auxiliary_states(), auxiliary_shapes)
    mx.model.save_checkpoint(str(draft.folder / "model"), 0, symbol, arguments, auxiliary)

    def compute(given):
        executor = symbol.simple_bind(mx.cpu(), "null", **{name: value.shape for name, value in zip(names, given)})
        executor.copy_params_from(arguments, auxiliary)
        return [y.asnumpy() for y in executor.forward(is_train=False, **dict(zip(names, given)))]

    input_shapes = {feed.name: [size or -1 for size in feed.free_shape] for feed in draft.feeds}
    outputs = symbol.list_outputs()
    draft.finish("model-0000.params", compute, outputs=outputs, format="mxnet", input_shapes=input_shapes)


if __name__ == "__main__":
    main(mxnet=mxnet)
