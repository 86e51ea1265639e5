"""Makes the fixtures that need TensorFlow 1.15: python make_tf1.py"""

import tensorflow as tf
from exporting import SIZES, dtype_of, free, fresh_folder, noise, record
from tensorflow.contrib import cudnn_rnn, rnn, seq2seq

SHAPES = {"x": ["T", "N", 4], "lengths": ["N"]}


def start(build, shapes=SHAPES, config=None):
    """A session with random variables, the outputs' names, and a function that computes them."""
    tf.reset_default_graph()
    inputs = [tf.placeholder(dtype_of(name), free(shape), name) for name, shape in shapes.items()]
    outputs = {name: tf.identity(y, name) for name, y in build(*inputs).items()}
    session = tf.Session(config=config)
    for variable in tf.global_variables():
        variable.load(noise(*variable.shape.as_list()), session)
    return session, list(outputs), lambda given: session.run(outputs, {f"{name}:0": x for name, x in given.items()})


def frozen(build, file="model.pb", shapes=SHAPES, sizes=SIZES):
    session, outputs, compute = start(build, shapes)
    folder = fresh_folder(build.__name__)
    graph = tf.graph_util.convert_variables_to_constants(session, session.graph_def, outputs)
    tf.io.write_graph(graph, str(folder), file, as_text=file.endswith("txt"))
    record(folder, shapes, compute, sizes)


def dynamic(cell, x, lengths=None, **options):
    return tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32, time_major=True, **options)


class FlatGatherLSTM(rnn.LSTMBlockFusedCell):
    """Picks the last state as TensorFlow did up to 1.12."""

    def _gather_states(self, states, count, batch):
        return tf.gather(tf.reshape(states, [-1, self.num_units]), count * batch + tf.range(batch))


def block_lstm(x, lengths):
    outputs = {}
    for name, kind, count in (
        ("gather_nd", rnn.LSTMBlockFusedCell, lengths),
        ("flat_gather", FlatGatherLSTM, lengths),
        ("whole", rnn.LSTMBlockFusedCell, None),
    ):
        y, (c, h) = kind(3, forget_bias=1.5, name=f"{name}_cell")(x, (x[0, :, :3], x[1, :, :3]), tf.float32, count)
        outputs[name] = y + c + 2 * h
    y, (c, _) = rnn.LSTMBlockFusedCell(3)(x, dtype=tf.float32, sequence_length=lengths)
    stacked = x
    for index, kind in enumerate((rnn.LSTMBlockFusedCell, FlatGatherLSTM, rnn.LSTMBlockFusedCell)):
        stacked, state = kind(3, name=f"layer{index}")(stacked, dtype=tf.float32, sequence_length=lengths)
        stacked += state.c
    return dict(outputs, unmasked=y.op.inputs[0] + c, stacked=stacked)


def dynamic_rnn(x, lengths):
    keep = tf.placeholder_with_default(1.0, [], "keep_prob")
    x = tf.layers.dropout(x, 0.5, training=tf.placeholder_with_default(False, [], "training"))
    cell = rnn.MultiRNNCell([rnn.DropoutWrapper(rnn.LSTMBlockCell(3), output_keep_prob=keep), rnn.GRUBlockCellV2(3)])
    y, (first, _) = dynamic(cell, x, lengths)
    return {"y": y, "c": first.c}


def text(x):
    return {"y": dynamic(rnn.BasicRNNCell(2), x)[0]}


def beam_search(x):
    state, batch = seq2seq.tile_batch(x[0], 3), tf.shape(x)[1]
    decoder = seq2seq.BeamSearchDecoder(
        rnn.BasicRNNCell(4), noise(6, 2), tf.fill([batch], 1), 2, state, 3, tf.layers.Dense(6)
    )
    return {"tokens": seq2seq.dynamic_decode(decoder, maximum_iterations=5)[0].predicted_ids}


def training_checkpoint():
    """Partitioned variables in two shards, state in a variable, and an optimizer."""

    def build(ids):
        with tf.device("/cpu:1"):
            table = tf.get_variable("table", [140, 4], partitioner=tf.fixed_size_partitioner(3))
        state = tf.get_variable("state", [2, 3], trainable=False)
        y, h = dynamic(rnn.BasicRNNCell(3), tf.nn.embedding_lookup(table, ids * 40 + 9), initial_state=state)
        with tf.control_dependencies([state.assign(h)]):
            return {"y": tf.layers.dense(y, 2), "old_state": state + 0 * h}

    shapes = {"ids": ["T", 2]}
    session, _, compute = start(build, shapes, tf.ConfigProto(device_count={"CPU": 2}))
    loss = tf.reduce_sum(session.graph.get_tensor_by_name("y:0"))
    tf.train.GradientDescentOptimizer(0.1).minimize(loss, var_list=tf.trainable_variables("dense"))
    folder = fresh_folder("training")
    tf.train.Saver(sharded=True, save_relative_paths=True).save(session, str(folder / "model.ckpt"))
    record(folder, shapes, lambda inputs: {"y": compute(inputs)["y"]})


def cudnn_checkpoint():
    """cuDNN needs a GPU, so the cells that TensorFlow offers to run its checkpoints on a CPU answer."""

    def on_cpu(x):
        with tf.variable_scope("cudnn_lstm"):
            cells = ([cudnn_rnn.CudnnCompatibleLSTMCell(3) for _ in range(2)] for _ in range(2))
            y = rnn.stack_bidirectional_dynamic_rnn(*cells, x, dtype=tf.float32, time_major=True)[0]
        with tf.variable_scope("cudnn_gru"):
            return {"y": dynamic(rnn.MultiRNNCell([cudnn_rnn.CudnnCompatibleGRUCell(2) for _ in range(2)]), y)[0]}

    shapes, folder = {"x": SHAPES["x"]}, fresh_folder("cudnn_checkpoint")
    session, _, compute = start(on_cpu, shapes)
    tf.train.Saver().save(session, str(folder / "model.ckpt"), write_meta_graph=False, write_state=False)
    record(folder, shapes, compute)

    tf.reset_default_graph()
    zeros = {"kernel_initializer": tf.zeros_initializer()}
    y, _ = cudnn_rnn.CudnnLSTM(2, 3, direction="bidirectional", **zeros)(
        tf.placeholder(tf.float32, free(shapes["x"]), "x")
    )
    tf.identity(cudnn_rnn.CudnnGRU(2, 2, **zeros)(y)[0], "y")
    tf.train.Saver().export_meta_graph(str(folder / "model.ckpt.meta"))


if __name__ == "__main__":
    frozen(block_lstm)
    frozen(dynamic_rnn)
    frozen(text, "model.pbtxt", {"x": SHAPES["x"]})
    frozen(beam_search, shapes={"x": SHAPES["x"]})
    training_checkpoint()
    cudnn_checkpoint()
