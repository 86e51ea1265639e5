"""Keras 2 or 3, whichever is installed: as its own files, as a SavedModel, as TFLite, and through tf2onnx."""

import keras
import tensorflow as tf
from keras import layers

from .draft import main
from .hand_cells import HandCell, TensorFlowMath

KERAS_2 = keras.__version__.startswith("2")
VOCABULARY = 17


class CustomCell(layers.Layer):
    def __init__(self, cell):
        super().__init__()
        self.step = lambda x, states: cell.step(TensorFlowMath(tf), x, states)
        self.state_size, self.output_size = [cell.units] * cell.state_count, cell.units

    def build(self, shape):
        self.built = True

    def call(self, x, states):
        states = self.step(x, states)
        return states[0], states


class Network:
    def __init__(self, draft, custom_code=True, width=12):
        keras.backend.clear_session()
        self.draft, self.custom_code, self.width = draft, custom_code, width
        self.inputs, self.outputs = [], []
        draft.stateful = draft.batch != "N" and draft.chance(0.15)
        x = self.front()
        depth = draft.pick(1, 1, 1, 2, 2, 3)
        for index in range(depth):
            x = self.recurrent(x, sequences=index < depth - 1 or draft.chance(0.6))
            x = self.between(x) if index < depth - 1 else self.head(x)
        outputs = [x, *self.outputs]
        self.model = keras.Model(self.inputs if self.inputs[1:] else self.inputs[0], outputs if self.outputs else x)
        for weight in self.model.weights:
            weight.assign(draft.weight(weight.shape, weight.name))
        self.specs = [tf.TensorSpec(feed.free_shape, feed.dtype, feed.name) for feed in draft.feeds]

    def input(self, feed):
        self.inputs.append(keras.Input(batch_shape=feed.free_shape, dtype=feed.dtype, name=feed.name))
        return self.inputs[-1]

    def layer(self, kind, *arguments, **options):
        self.draft.note(kind, **options)
        return getattr(layers, kind)(*arguments, **options)

    def front(self):
        draft, layer = self.draft, self.layer
        shape, size = (draft.batch, draft.time), draft.size(2, self.width)
        kind = draft.pick("plain", "plain", "masking", "embedding", "embedding", "conv", "image", "dense")
        if kind == "embedding":
            masked = draft.chance(0.6)
            ids = draft.tokens(*shape, vocabulary=VOCABULARY, dtype=draft.pick("int32", "float32"), padded=masked)
            return layer("Embedding", VOCABULARY, size, mask_zero=masked)(self.input(ids))
        if kind == "image":
            x = layer("Conv2D", 3, 3, padding="same", activation="relu")(self.input(draft.floats("x", *shape, 6, 2)))
            x = layer(draft.pick("MaxPooling2D", "AveragePooling2D"), (1, 2))(x)
            return layer("Reshape", (-1, 9))(x) if draft.chance(0.5) else layer("TimeDistributed", layers.Flatten())(x)
        x = self.input(draft.floats("x", *shape, size, padded=kind == "masking"))
        if kind == "conv":
            options = draft.pick({}, {"strides": 2}, {"dilation_rate": 2})
            x = layer("Conv1D", size, 3, padding=draft.pick("same", "causal"), activation=self.activation(), **options)(
                x
            )
            return layer("MaxPooling1D", 2, padding="same")(x) if draft.chance(0.3) else self.between(x)
        return layer("Masking")(x) if kind == "masking" else self.between(x) if kind == "dense" else x

    def activation(self):
        return self.draft.pick(None, "relu", "tanh", "sigmoid", "elu", "selu", "gelu", "swish", "softplus", "softsign")

    def between(self, x):
        kind = self.draft.pick(None, None, "Dropout", "BatchNormalization", "LayerNormalization", "Dense", "residual")
        if kind == "residual":
            return self.layer("Add")([x, self.layer("TimeDistributed", layers.Dense(x.shape[-1]))(x)])
        if kind == "Dense":
            return self.layer(kind, self.draft.size(), activation=self.activation())(x)
        return self.layer(kind, *[0.2] * (kind == "Dropout"))(x) if kind else x

    def cell_options(self, kind):
        draft = self.draft
        options = draft.some(0.12, use_bias=False, dropout=0.2, recurrent_dropout=0.1)
        options.update(draft.some(0.08, activation=draft.pick("relu", "softsign")))
        if kind != "SimpleRNN":
            options.update(draft.some(0.08, recurrent_activation="hard_sigmoid"))
        if kind == "GRU":
            options.update(draft.some(0.35, reset_after=False))
        usual = ("tanh", "relu") if kind == "SimpleRNN" else ("tanh",)
        draft.count(1, plain=options.get("activation", "tanh") in usual and "recurrent_activation" not in options)
        return options

    def recurrent(self, x, sequences):
        draft, units, layers_before = self.draft, self.draft.size(2, self.width), self.draft.layers
        options = dict(return_sequences=sequences, stateful=draft.stateful, **draft.some(0.15, return_state=True))
        options.update(draft.some(0.12, go_backwards=True, **({"unroll": True} if (x.shape[1] or 0) > 1 else {})))
        kind = draft.pick("LSTM", "LSTM", "LSTM", "GRU", "GRU", "GRU", "SimpleRNN", "cells", "custom")
        state_sizes = []
        if kind == "custom" and self.custom_code:
            layer = self.layer("RNN", CustomCell(HandCell(draft, x.shape[-1])), **options)
        elif kind in ("cells", "custom"):
            kinds = [draft.pick("LSTM", "GRU", "SimpleRNN") for _ in range(draft.size(1, 2))]
            cells = [self.layer(f"{name}Cell", units, **self.cell_options(name)) for name in kinds]
            layer = self.layer("RNN", cells if cells[1:] else cells[0], **options)
        else:
            layer = self.layer(kind, units, **options, **self.cell_options(kind))
            state_sizes = [units] * (1 + (kind == "LSTM"))
            if draft.chance(0.3):
                layer = self.layer(
                    "Bidirectional", layer, merge_mode=draft.pick("concat", "concat", "sum", "mul", "ave")
                )
                draft.count(draft.layers - layers_before)
                state_sizes *= 2
        if state_sizes and not draft.stateful and draft.chance(0.2):
            draft.note("initial_state")
            results = layer(x, initial_state=[self.input(draft.floats("state", draft.batch, n)) for n in state_sizes])
        else:
            results = layer(x)
        y, *states = tf.nest.flatten(results)
        self.outputs += states
        return y

    def head(self, x):
        draft, layer = self.draft, self.layer
        if len(x.shape) == 2 and draft.chance(0.15):
            x = self.recurrent(layer("RepeatVector", 4)(x), sequences=True)
        elif len(x.shape) == 3 and draft.chance(0.25):
            attention = draft.pick("Attention", "AdditiveAttention", "MultiHeadAttention")
            x = layer(attention, 2, 3)(x, x) if attention.startswith("Multi") else layer(attention)([x, x])
        if len(x.shape) == 3 and draft.chance(0.3):
            x = layer(draft.pick("GlobalAveragePooling1D", "GlobalMaxPooling1D"))(x)
        if draft.chance(0.6):
            x = layer("Dense", draft.size(), activation=draft.pick("softmax", self.activation()))(x)
        return x

    def export(self):
        path = str(self.draft.folder / "saved_model")
        if KERAS_2 and self.draft.chance(0.3):
            self.draft.note("Model.save")
            self.model.save(path)
        else:
            signature = [self.specs if self.specs[1:] else self.specs[0]]
            self.model.export(path, **({} if KERAS_2 else {"input_signature": signature, "verbose": False}))
        return path


def keras_file(draft):
    name = draft.pick("model.h5", "model.keras")
    model = Network(draft, custom_code=False).model
    model.save(str(draft.folder / name))

    def compute(given):
        return tf.nest.flatten(model([*map(tf.constant, given)] if given[1:] else tf.constant(given[0])))

    draft.finish(name, compute, format="keras")


def saved_model(draft):
    finish_by_signature(draft, Network(draft).export(), "saved_model", format="saved_model")


def finish_by_signature(draft, exported, model, **facts):
    loaded = tf.saved_model.load(exported)
    serve = loaded.signatures["serving_default"]
    outputs = sorted(serve.structured_outputs)

    def compute(given):
        results = serve(**{feed.name: tf.constant(value) for feed, value in zip(draft.feeds, given)})
        return [results[name] for name in outputs]

    draft.finish(model, compute, outputs=outputs, **facts)


def tf2onnx(draft):
    from tf2onnx.convert import from_keras

    network = Network(draft)
    from_keras(network.model, network.specs, draft.pick(13, 15, 18), output_path=str(draft.folder / "model.onnx"))
    draft.stateful = False  # the exporter freezes the state
    draft.finish_onnx(format="onnx")


def tflite(draft):
    uses_flex = draft.batch == "N" and draft.chance(0.4)  # a free batch needs TensorFlow's own list ops
    draft.fix(batch=not uses_flex, time=not uses_flex and draft.chance(0.7))
    # Given an LSTM and float16, TensorFlow 2.15's converter runs until memory ends.
    weights = draft.pick("float32", "float32", "float32", "float32" if KERAS_2 else "float16", "int8")
    draft.note("TFLite", weights=weights, flex=uses_flex)
    network = Network(draft, width=40 if weights == "int8" else 12)  # small matrices are not quantised
    exported = network.export() if uses_flex and not KERAS_2 else None  # its interpreter cannot run Flex ops
    converters = tf.lite.TFLiteConverter
    converter = converters.from_saved_model(exported) if exported else converters.from_keras_model(network.model)
    if uses_flex:
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
        converter._experimental_lower_tensor_list_ops = False
    converter.optimizations = [] if weights == "float32" else [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_types = [tf.float16] if weights == "float16" else []
    (draft.folder / "model.tflite").write_bytes(converter.convert())
    if exported:
        finish_by_signature(
            draft, exported, "model.tflite", format="tflite", tolerance=1e-4 if weights == "float32" else 5e-2
        )
    else:  # with int8 weights the interpreter also rounds what they multiply
        finish_tflite(draft, tolerance=5e-2 if weights == "int8" else 1e-4)


def finish_tflite(draft, **facts):
    def fresh():
        resolver = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        return tf.lite.Interpreter(str(draft.folder / "model.tflite"), experimental_op_resolver_type=resolver)

    shared = fresh()
    inputs = [next(port for port in shared.get_input_details() if x.name in port["name"]) for x in draft.feeds]
    outputs = shared.get_output_details()
    if any("SEQUENCE_LSTM" in op["op_name"] for op in shared._get_ops_details()):
        draft.plain = False  # the converter gives it a cell clip

    def compute(given):
        interpreter = shared if draft.stateful else fresh()
        for port, value in zip(inputs, given):
            interpreter.resize_tensor_input(port["index"], value.shape, strict=True)
        interpreter.allocate_tensors()
        for port, value in zip(inputs, given):
            interpreter.set_tensor(port["index"], value)
        interpreter.invoke()
        return [interpreter.get_tensor(port["index"]) for port in outputs]

    draft.stateful = draft.stateful and draft.time != "T"  # a new shape makes the interpreter forget some state
    names = ([port["name"] for port in ports] for ports in (inputs, outputs))
    draft.finish("model.tflite", compute, *names, format="tflite", **facts)


if __name__ == "__main__":
    main(keras_file=keras_file, saved_model=saved_model, tf2onnx=tf2onnx, tflite=tflite)
