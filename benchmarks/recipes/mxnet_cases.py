"""Language models from MXNet 1.9."""

import mxnet as mx
from recording import floats, main, random_weight, record, tokens

WORDS = 10_000


def save(folder, outputs, inputs):
    symbol = mx.sym.Group(outputs)
    shapes = {item.name: item.sample(1, 35).shape for item in inputs}
    weights = {
        name: mx.nd.array(random_weight(name, shape, shape[-1] if shape[1:] else 650))
        for name, shape in zip(symbol.list_arguments(), symbol.infer_shape(**shapes)[0])
        if name not in shapes
    }
    mx.model.save_checkpoint(str(folder / "model"), 0, symbol, weights, {})

    def compute(*arrays):
        fed = {item.name: mx.nd.array(array) for item, array in zip(inputs, arrays)}
        return [output.asnumpy() for output in symbol.bind(mx.cpu(), {**weights, **fed}).forward()]

    free = {item.name: [size or -1 for size in item.shape] for item in inputs}
    record(folder, "model-symbol.json", inputs, symbol.list_outputs(), compute, 35, input_shapes=free)


def word_lm(folder):
    """The fused op: two LSTM layers of 650, and a decoder that shares the embedding's matrix."""
    table = mx.sym.var("embed_weight")
    x = mx.sym.Embedding(mx.sym.var("data"), table, WORDS, 650)
    states = {"state": mx.sym.var("h0"), "state_cell": mx.sym.var("c0")}
    y, h, c = mx.sym.RNN(x, **states, mode="lstm", state_size=650, num_layers=2, state_outputs=True, name="rnn")
    logits = mx.sym.FullyConnected(y.reshape((-1, 650)), table, num_hidden=WORDS, name="decoder")
    inputs = [tokens("data", WORDS, "T", "N", dtype="float32"), floats("h0", 2, "N", 650), floats("c0", 2, "N", 650)]
    save(folder, [logits, h, c], inputs)


def unrolled_lstm(folder):
    """Two cells of 200, unrolled over 35 steps."""
    cells = mx.rnn.SequentialRNNCell()
    for prefix in ("first_", "second_"):
        cells.add(mx.rnn.LSTMCell(200, prefix=prefix))
    x = mx.sym.Embedding(mx.sym.var("data"), input_dim=WORDS, output_dim=200, name="embed")
    y, _ = cells.unroll(35, x, merge_outputs=True)
    logits = mx.sym.FullyConnected(y.reshape((-1, 200)), num_hidden=WORDS, name="decoder")
    save(folder, [logits], [tokens("data", WORDS, "N", 35, dtype="float32")])


if __name__ == "__main__":
    main({"mxnet_word_lm": word_lm, "mxnet_unrolled_lstm": unrolled_lstm})
