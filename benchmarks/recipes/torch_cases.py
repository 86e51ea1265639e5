"""ONNX cases exported from PyTorch."""

import torch
from recording import floats, lengths, main, random_weight, record, tokens
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


class Net(nn.Module):
    """Named layers, and a function `run(layers, *inputs)`."""

    def __init__(self, run, **layers):
        super().__init__()
        self.run, self.layers = run, nn.ModuleDict(layers)

    def forward(self, *inputs):
        return self.run(self.layers, *inputs)


class SteppedLSTM(nn.Module):
    """Traced it is unrolled; scripted it is a Loop."""

    def __init__(self, features, units):
        super().__init__()
        self.cell = nn.LSTMCell(features, units)

    def forward(self, x, h, c):
        steps = []
        for t in range(x.size(0)):
            h, c = self.cell(x[t], (h, c))
            steps.append(h)
        return torch.stack(steps), h, c


def flatten(value):
    return [value] if torch.is_tensor(value) else [leaf for item in value for leaf in flatten(item)]


@torch.no_grad()
def export(folder, module, inputs, outputs, steps=100, script=False):
    for name, tensor in module.eval().state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.from_numpy(random_weight(name, tensor.shape, tensor[0].numel())))
    torch.onnx.export(
        torch.jit.script(module) if script else module,
        tuple(torch.from_numpy(item.sample(1, steps)) for item in inputs),
        folder / "model.onnx",
        input_names=[item.name for item in inputs],
        output_names=outputs,
        dynamic_axes={x.name: {axis: dim for axis, dim in enumerate(x.dims) if isinstance(dim, str)} for x in inputs},
        opset_version=17,
        dynamo=False,
    )
    record(folder, "model.onnx", inputs, outputs, lambda *xs: flatten(module(*map(torch.from_numpy, xs))), steps)


def bilstm(folder):
    rnn = nn.LSTM(80, 256, 3, batch_first=True, bidirectional=True)
    export(folder, rnn, [floats("x", "N", "T", 80)], ["y", "h", "c"], steps=200)


def gru(folder):
    export(folder, nn.GRU(128, 256, 2), [floats("x", "T", "N", 128)], ["y", "h"])


def packed_lstm(folder):
    def run(layers, x, counts):
        y, last = layers.rnn(pack_padded_sequence(x, counts, batch_first=True, enforce_sorted=False))
        return pad_packed_sequence(y, batch_first=True, total_length=x.size(1))[0], last

    net = Net(run, rnn=nn.LSTM(128, 256, batch_first=True, bidirectional=True))
    export(folder, net, [floats("x", "N", "T", 128), lengths("lengths", dtype="int64")], ["y", "h", "c"])


def scripted_lstm(folder):
    inputs = [floats("x", "T", "N", 128), floats("h0", "N", 256), floats("c0", "N", 256)]
    export(folder, SteppedLSTM(128, 256), inputs, ["y", "h", "c"], script=True)


def long_unroll(folder):
    inputs = [floats("x", 1000, "N", 32), floats("h0", "N", 64), floats("c0", "N", 64)]
    export(folder, SteppedLSTM(32, 64), inputs, ["y", "h", "c"])


def unrolled_gru(folder):
    def run(layers, x, h):
        steps = []
        for t in range(x.shape[0]):
            h = layers.cell(x[t], h)
            steps.append(h)
        return torch.stack(steps), h

    export(folder, Net(run, cell=nn.GRUCell(64, 128)), [floats("x", 100, "N", 64), floats("h0", "N", 128)], ["y", "h"])


def crnn(folder):
    """A text recogniser on a line of 32 by 160 pixels."""
    channels, stages = (1, 64, 128, 256, 256, 512), []
    for index in range(5):
        before, after = channels[index : index + 2]
        pool = nn.MaxPool2d((2, 2 if index < 2 else 1))
        stages += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(), pool]

    def run(layers, image):
        columns = layers.conv(image).flatten(1, 2).permute(2, 0, 1)
        return layers.out(layers.rnn(columns)[0]).log_softmax(2)

    net = Net(run, conv=nn.Sequential(*stages), rnn=nn.LSTM(512, 256, 2, bidirectional=True), out=nn.Linear(512, 97))
    export(folder, net, [floats("image", "N", 1, 32, "T")], ["log_probs"], steps=160)


def big_lm(folder):
    """A language model with 600 MB of weights."""

    def run(layers, ids, h, c):
        y, last = layers.rnn(layers.embed(ids), (h, c))
        return layers.out(y), last

    net = Net(run, embed=nn.Embedding(50_000, 1024), rnn=nn.LSTM(1024, 1500, 2), out=nn.Linear(1500, 50_000))
    states = [floats(name, 2, "N", 1500) for name in ("h0", "c0")]
    export(folder, net, [tokens("ids", 50_000, "T", "N", dtype="int64"), *states], ["logits", "h", "c"], steps=20)


if __name__ == "__main__":
    recipes = (bilstm, gru, packed_lstm, scripted_lstm, long_unroll, unrolled_gru, crnn, big_lm)
    main({f"onnx_{recipe.__name__}": recipe for recipe in recipes})
