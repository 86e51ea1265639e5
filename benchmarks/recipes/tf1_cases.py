"""Frozen graphs from TensorFlow 1.15, on Python 3.7."""

from functools import partial

import tensorflow as tf
from recording import floats, lengths, main, random_weight, record, tokens
from tensorflow.contrib import rnn


def freeze(folder, build, inputs, steps=100):
    """`build(*placeholders)` gives the outputs by name."""
    with tf.Graph().as_default(), tf.Session() as session:
        placeholders = [tf.placeholder(item.dtype, item.shape, item.name) for item in inputs]
        outputs = [tf.identity(tensor, name) for name, tensor in build(*placeholders).items()]
        for variable in tf.global_variables():
            shape = variable.shape.as_list()
            variable.load(random_weight(variable.name, shape, shape[0] if len(shape) > 1 else 1), session)
        names = [output.op.name for output in outputs]
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, names)
        (folder / "model.pb").write_bytes(frozen.SerializeToString())
        record(folder, "model.pb", inputs, names, lambda *xs: session.run(outputs, dict(zip(placeholders, xs))), steps)


def deepspeech(folder):
    """At full size: a BlockLSTM of 2048 over 16 steps, between dense layers."""

    def dense(x):
        return tf.minimum(tf.layers.dense(x, 2048, tf.nn.relu), 20.0)

    def build(x, count, c, h):
        x = dense(dense(dense(tf.reshape(tf.transpose(x, [1, 0, 2, 3]), [-1, 19 * 26]))))
        layer = rnn.LSTMBlockFusedCell(2048, forget_bias=0)
        y, state = layer(tf.reshape(x, [16, 1, 2048]), rnn.LSTMStateTuple(c, h), tf.float32, count)
        logits = tf.layers.dense(dense(tf.reshape(y, [-1, 2048])), 29)
        return {"logits": tf.nn.softmax(tf.reshape(logits, [16, 1, 29])), "c": state.c, "h": state.h}

    inputs = [floats("x", 1, 16, 19, 26), lengths("lengths", 1), floats("c0", 1, 2048), floats("h0", 1, 2048)]
    freeze(folder, build, inputs, steps=16)


def dynamic_bilstm(folder):
    def build(x, counts):
        for scope in ("first", "second"):
            cells = rnn.LSTMCell(256), rnn.LSTMCell(256)
            x = tf.concat(tf.nn.bidirectional_dynamic_rnn(*cells, x, counts, dtype=tf.float32, scope=scope)[0], 2)
        return {"y": x}

    freeze(folder, build, [floats("x", "N", "T", 80), lengths("lengths")])


def dynamic(make_cell, features, folder):
    def build(x):
        return {"y": tf.nn.dynamic_rnn(make_cell(), x, dtype=tf.float32)[0]}

    freeze(folder, build, [floats("x", "N", "T", features)])


def static_lstm(folder):
    def build(ids):
        x = tf.nn.embedding_lookup(tf.get_variable("embedding", [10_000, 200]), ids)
        cell = rnn.MultiRNNCell([rnn.BasicLSTMCell(200) for _ in range(2)])
        return {"y": tf.stack(tf.nn.static_rnn(cell, tf.unstack(x, axis=1), dtype=tf.float32)[0], 1)}

    freeze(folder, build, [tokens("ids", 10_000, "N", 35)])


if __name__ == "__main__":
    main(
        {
            "tf1_deepspeech": deepspeech,
            "tf1_dynamic_bilstm": dynamic_bilstm,
            "tf1_dynamic_gru": partial(dynamic, lambda: rnn.GRUCell(256), 128),
            "tf1_lstm_projection": partial(dynamic, lambda: rnn.LSTMCell(512, use_peepholes=True, num_proj=128), 80),
            "tf1_peephole_lstm": partial(dynamic, lambda: rnn.LSTMCell(128, use_peepholes=True), 128),
            "tf1_static_lstm": static_lstm,
        }
    )
