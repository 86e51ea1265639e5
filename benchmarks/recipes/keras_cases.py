"""Keras 2 models as SavedModels, as .h5, as TFLite and through tf2onnx."""

import tensorflow as tf
import tf2onnx
from keras import layers
from recording import floats, main, random_weight, record, tokens


def as_saved_model(model, folder):
    model.save(str(folder / "saved_model"))
    return "saved_model"


def as_h5(model, folder):
    model.save(str(folder / "model.h5"))
    return "model.h5"


def as_tflite(model, folder):
    (folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    return "model.tflite"


def as_onnx(model, folder):
    signature = [tf.TensorSpec(model.input.shape, model.input.dtype, model.input.name)]
    tf2onnx.convert.from_keras(model, signature, opset=15, output_path=str(folder / "model.onnx"))
    return "model.onnx"


def case(save, source, make_layers, steps=100):
    def recipe(folder):
        tf.keras.backend.clear_session()
        first = tf.keras.Input(batch_shape=source.shape, dtype=source.dtype, name=source.name)
        model = tf.keras.Sequential([first, *make_layers()])
        for weight in model.weights:
            weight.assign(random_weight(weight.name, weight.shape, weight.shape[0] if weight.shape.rank > 1 else 1))
        record(folder, save(model, folder), [source], [], lambda x: [model(x)], steps)

    return recipe


def lstm(units, **options):
    return layers.LSTM(units, return_sequences=True, **options)


def gru(units):
    return layers.GRU(units, return_sequences=True)


FREE, FIXED = floats("x", "N", "T", 128), floats("x", 1, 100, 128)
RECIPES = {
    "tf2_lstm": case(as_saved_model, FREE, lambda: [lstm(256)]),
    "tf2_gru_stack": case(as_saved_model, FREE, lambda: [gru(256), gru(256)]),
    "tf2_hard_sigmoid_lstm": case(as_saved_model, FREE, lambda: [lstm(128, recurrent_activation="hard_sigmoid")]),
    "tf2_bilstm_masked": case(
        as_saved_model,
        tokens("ids", 10_000, "N", "T", padded=True),
        lambda: [layers.Embedding(10_000, 128, mask_zero=True), layers.Bidirectional(lstm(128)), layers.Dense(17)],
        steps=200,
    ),
    "keras_h5_lstm": case(
        as_h5,
        tokens("ids", 10_000, "N", "T"),
        lambda: [layers.Embedding(10_000, 128), lstm(128), layers.LSTM(128), layers.Dense(10)],
    ),
    "tflite_lstm": case(as_tflite, FIXED, lambda: [lstm(256)]),  # the converter adds a cell clip of 10
    "tflite_gru": case(as_tflite, FIXED, lambda: [gru(256)]),
    "onnx_keras_masked": case(
        as_onnx, floats("x", "N", "T", 64, padded=True), lambda: [layers.Masking(), layers.Bidirectional(lstm(128))]
    ),
}

if __name__ == "__main__":
    main(RECIPES)
