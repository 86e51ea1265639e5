"""TensorFlow 1.15, as a frozen graph, a SavedModel or a checkpoint."""

import tensorflow as tf
from tensorflow.contrib import cudnn_rnn, rnn

from .draft import main
from .hand_cells import HandCell, TensorFlowMath

VOCABULARY = 17


class Network:
    """Sequences are batch major between layers."""

    def __init__(self, draft):
        tf.reset_default_graph()
        self.draft, self.states = draft, []
        x = self.front()
        self.lengths = self.input(draft.lengths(shortest=draft.pick(0, 1, 1))) if draft.chance(0.45) else None
        draft.note("lengths", given=self.lengths is not None)
        ways = [self.dynamic] * 4 + [self.bidirectional] * 2 + [self.fused, self.scan, self.while_loop]
        for index in range(draft.pick(1, 1, 2)):
            way = draft.pick(*ways, *[self.static] * 3 * (draft.time != "T"))
            draft.note(way.__name__)
            with tf.variable_scope(f"layer{index}"):
                x = way(x)
        outputs = [self.head(x), *self.states]
        self.outputs = [tf.identity(value, f"output{index}") for index, value in enumerate(outputs)]

    def input(self, feed):
        with tf.name_scope(None):
            return tf.placeholder(feed.dtype, feed.free_shape, feed.name)

    def front(self):
        draft, size = self.draft, self.draft.size()
        kind = draft.pick("plain", "plain", "embedding", "one_hot", "conv")
        draft.note(kind)
        if kind in ("embedding", "one_hot"):
            ids = self.input(draft.tokens(draft.batch, draft.time, vocabulary=VOCABULARY))
            if kind == "one_hot":
                return tf.one_hot(ids, VOCABULARY)
            return tf.nn.embedding_lookup(tf.get_variable("embedding", [VOCABULARY, size]), ids)
        x = self.input(draft.floats("x", draft.batch, draft.time, size))
        if kind == "conv":
            return tf.nn.relu(tf.layers.batch_normalization(tf.layers.conv1d(x, draft.size(), 3, padding="same")))
        return x

    def cell(self, features=None):
        """With `features`, it may be wrapped so as to add its input to its output."""
        draft = self.draft
        kind = draft.pick(
            *[rnn.LSTMCell, rnn.GRUCell] * 3,
            *(rnn.BasicLSTMCell, rnn.BasicRNNCell, rnn.LSTMBlockCell, rnn.GRUBlockCellV2, rnn.LayerNormBasicLSTMCell),
            *(rnn.CoupledInputForgetGateLSTMCell, cudnn_rnn.CudnnCompatibleGRUCell, rnn.UGRNNCell),
        )
        options = {}
        if kind is rnn.LSTMCell:
            options = draft.some(0.15, use_peepholes=True, cell_clip=0.7, num_proj=draft.size(), forget_bias=0.0)
        elif kind is rnn.BasicLSTMCell:
            options = draft.some(0.3, state_is_tuple=False, forget_bias=2.0)
        custom = kind in (rnn.LayerNormBasicLSTMCell, rnn.UGRNNCell) or {"use_peepholes", "cell_clip"} & set(options)
        draft.count(1, plain=not custom)
        draft.note(kind.__name__, **options)
        if features and "num_proj" not in options and draft.chance(0.1):
            draft.note("residual")
            return rnn.ResidualWrapper(kind(features, **options))
        cell = kind(draft.size(), **options)
        if draft.chance(0.1):
            draft.note("dropout")
            return rnn.DropoutWrapper(cell, output_keep_prob=tf.placeholder_with_default(1.0, []))
        return cell

    def stack(self, x):
        first = self.cell(x.shape[-1].value)
        return rnn.MultiRNNCell([first, self.cell()]) if self.draft.chance(0.25) else first

    def initial(self, cell):
        if self.draft.chance(0.7):
            return None
        self.draft.note("initial_state")
        draft, fed = self.draft, self.input
        return tf.nest.map_structure(lambda size: fed(draft.floats("state", draft.batch, size)), cell.state_size)

    def keep(self, state):
        if self.draft.chance(0.4):
            self.draft.note("final state")
            self.states += tf.nest.flatten(state)

    def dynamic(self, x):
        cell, time_major = self.stack(x), self.draft.chance(0.3)
        x = swap(x) if time_major else x
        y, state = tf.nn.dynamic_rnn(cell, x, self.lengths, self.initial(cell), tf.float32, time_major=time_major)
        self.keep(state)
        return swap(y) if time_major else y

    def bidirectional(self, x):
        ys, state = tf.nn.bidirectional_dynamic_rnn(self.cell(), self.cell(), x, self.lengths, dtype=tf.float32)
        self.keep(state)
        return tf.concat(ys, 2)

    def static(self, x):
        steps, options = tf.unstack(x, axis=1), {"dtype": tf.float32, "sequence_length": self.lengths}
        if self.draft.chance(0.3):
            ys, *state = tf.nn.static_bidirectional_rnn(self.cell(), self.cell(), steps, **options)
        else:
            cell = self.stack(x)
            ys, state = tf.nn.static_rnn(cell, steps, self.initial(cell), **options)
        self.keep(state)
        return tf.stack(ys, 1)

    def fused(self, x):
        options = self.draft.some(0.15, use_peephole=True, cell_clip=0.7)
        self.draft.count(1, plain=not options)
        self.draft.note("LSTMBlockFusedCell", **options)
        cell = rnn.LSTMBlockFusedCell(self.draft.size(), **options)
        cell = rnn.TimeReversedFusedRNN(cell) if self.draft.chance(0.3) else cell
        y, state = cell(swap(x), dtype=tf.float32, sequence_length=self.lengths)
        self.keep(state)
        return swap(y)

    def hand_cell(self, x):
        cell = HandCell(self.draft, x.shape[-1].value)
        zeros = [tf.zeros([tf.shape(x)[0], cell.units])] * cell.state_count
        return lambda state, frame: cell.step(TensorFlowMath(tf), frame, state), zeros

    def scan(self, x):
        step, zeros = self.hand_cell(x)
        return swap(tf.scan(step, swap(x), zeros, reverse=self.draft.chance(0.3))[0])

    def while_loop(self, x):
        (step, zeros), steps = self.hand_cell(x), tf.shape(x)[1]

        def body(t, state, ys):
            state = step(state, x[:, t])
            return t + 1, state, ys.write(t, state[0])

        _, state, ys = tf.while_loop(lambda t, *_: t < steps, body, [0, zeros, tf.TensorArray(tf.float32, steps)])
        self.keep(state)
        return swap(ys.stack())

    def head(self, x):
        kind = self.draft.pick("none", "last", "last_real", "mean", "rows")
        self.draft.note(f"head {kind}")
        if kind == "last_real" and self.lengths is not None:
            x = tf.gather_nd(x, tf.stack([tf.range(tf.shape(x)[0]), tf.maximum(self.lengths - 1, 0)], 1))
        elif kind == "rows":
            x = tf.reshape(x, [-1, x.shape[-1].value])
        elif kind != "none":
            x = tf.reduce_mean(x, 1) if kind == "mean" else x[:, -1]
        return x if kind == "none" else tf.nn.softmax(tf.layers.dense(x, self.draft.size()))


def swap(x):
    return tf.transpose(x, [1, 0, 2])


def tf1(draft):
    outputs = Network(draft).outputs
    names = [value.op.name for value in outputs]
    needed = {node.name for node in tf.graph_util.extract_sub_graph(tf.get_default_graph().as_graph_def(), names).node}
    draft.feeds = [feed for feed in draft.feeds if feed.name in needed]
    with tf.Session() as session:
        inputs = {feed.name: session.graph.get_tensor_by_name(f"{feed.name}:0") for feed in draft.feeds}
        for variable in tf.global_variables():
            variable.load(draft.weight(variable.shape.as_list(), variable.name))
        kind = draft.pick("tf", "tf", "saved_model", "tf_meta")
        model = {"tf": "model.pb", "saved_model": "saved_model", "tf_meta": "model.ckpt.meta"}[kind]
        if kind == "tf":
            frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, names)
            (draft.folder / model).write_bytes(frozen.SerializeToString())
        elif kind == "saved_model":
            tf.saved_model.simple_save(session, str(draft.folder / model), inputs, dict(zip(names, outputs)))
        else:
            tf.train.Saver(save_relative_paths=True).save(session, str(draft.folder / "model.ckpt"))

        def compute(given):
            return session.run(outputs, dict(zip(inputs.values(), given)))

        draft.finish(model, compute, outputs=names, format=kind, cut=kind == "tf_meta")


if __name__ == "__main__":
    main(tf1=tf1)
