"""PyTorch, through the TorchScript exporter and the dynamo exporter."""

import functools
from types import SimpleNamespace

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from .draft import main
from .hand_cells import HandCell

VOCABULARY = 17
MATH = SimpleNamespace(
    affine=lambda x, matrix, bias: x @ torch.from_numpy(matrix) + torch.from_numpy(bias),
    concat=lambda parts: torch.cat(parts, 1),
    split=lambda x, count: x.chunk(count, 1),
    sigmoid=torch.sigmoid,
    tanh=torch.tanh,
)


class GRULoop(nn.Module):
    """Scripted, it exports as a Loop. It collects its outputs in a list."""

    def __init__(self, features, units):
        super().__init__()
        self.units, self.new, self.old = units, nn.Linear(features, 3 * units), nn.Linear(units, 3 * units)

    def forward(self, x):
        h, ys = x.new_zeros(x.size(0), self.units), []
        for step in range(x.size(1)):
            (xr, xz, xn), (hr, hz, hn) = self.new(x[:, step]).chunk(3, 1), self.old(h).chunk(3, 1)
            z = torch.sigmoid(xz + hz)
            h = (1 - z) * torch.tanh(xn + torch.sigmoid(xr + hr) * hn) + z * h
            ys.append(h)
        return torch.stack(ys, 1)


class LSTMLoop(nn.Module):
    """It writes its outputs into a tensor."""

    def __init__(self, features, units):
        super().__init__()
        self.units, self.cell = units, nn.LSTMCell(features, units)

    def forward(self, x):
        h = c = x.new_zeros(x.size(0), self.units)
        y = x.new_zeros(x.size(0), x.size(1), self.units)
        for step in range(x.size(1)):
            h, c = self.cell(x[:, step], (h, c))
            y[:, step] = h
        return y


class Network(nn.Module):
    """Each stage is a function from a batch-major sequence, and the model's inputs by name, to the next."""

    def __init__(self, draft, dynamo):
        super().__init__()
        self.draft, self.dynamo, self.parts, self.features = draft, dynamo, nn.ModuleList(), draft.size()
        self.stages = [self.front()]
        for _ in range(draft.pick(1, 1, 2)):
            self.stages += [self.recurrent(), self.between()]
        self.stages.append(self.head())
        for name, tensor in self.state_dict().items():
            if tensor.is_floating_point():
                tensor.copy_(torch.from_numpy(draft.weight(tensor.shape, name)))

    def forward(self, *inputs):
        named, states, x = {feed.name: value for feed, value in zip(self.draft.feeds, inputs)}, [], inputs[0]
        for stage in self.stages:
            x = stage(x, named, states)
        return (x, *states)

    def part(self, kind, *arguments, **options):
        self.draft.note(kind, **options)
        self.parts.append(getattr(nn, kind)(*arguments, **options))
        return self.parts[-1]

    def front(self):
        draft, size = self.draft, self.features
        kind = draft.pick("plain", "plain", "embedding", "conv", "image")
        if kind == "embedding":
            draft.tokens(draft.batch, draft.time, vocabulary=VOCABULARY, dtype="int64")
            embed = self.part("Embedding", VOCABULARY, size)
            return lambda x, *_: embed(x)
        if kind == "image":
            draft.floats("x", draft.batch, 2, 6, draft.time)
            conv, norm = self.part("Conv2d", 2, 3, 3, padding=1), self.part("BatchNorm2d", 3)
            self.features = 9
            return lambda x, *_: functional.max_pool2d(norm(conv(x)).relu(), (2, 1)).flatten(1, 2).permute(0, 2, 1)
        draft.floats("x", draft.batch, draft.time, size)
        if kind == "conv":
            conv = self.part("Conv1d", size, size, 3, groups=draft.pick(1, size), dilation=2)
            return lambda x, *_: conv(functional.pad(x.transpose(1, 2), (4, 0))).transpose(1, 2)
        return lambda x, *_: x

    def recurrent(self):
        if self.draft.time != "T" and self.draft.chance(0.5):
            return self.unrolled()
        return self.scripted() if not self.dynamo and self.draft.chance(0.2) else self.fused()

    def fused(self):
        draft, kind, units = self.draft, self.draft.pick("LSTM", "LSTM", "GRU", "GRU", "RNN"), self.draft.size()
        options = draft.some(0.35, num_layers=2, bidirectional=True) | draft.some(0.15, bias=False)
        options |= draft.some(0.4, nonlinearity="relu") if kind == "RNN" else {}
        layer = self.part(kind, self.features, units, batch_first=draft.chance(0.6), **options)
        self.features, count = units * (1 + layer.bidirectional), layer.num_layers * (1 + layer.bidirectional)
        draft.count(count)
        state_count = draft.chance(0.35) * (1 + (kind == "LSTM"))
        initial = [draft.floats("state", count, draft.batch, units).name for _ in range(state_count)]
        lengths = draft.lengths("int64").name if not self.dynamo and draft.chance(0.25) else None
        returns_state = draft.chance(0.4)

        def stage(x, named, states):
            steps, x = x.size(1), x if layer.batch_first else x.transpose(0, 1)
            if lengths:
                x = pack_padded_sequence(x, named[lengths], layer.batch_first, enforce_sorted=False)
            given = tuple(named[name] for name in initial)
            y, final = layer(x, given if len(given) == 2 else given[0] if given else None)
            if lengths:
                y, _ = pad_packed_sequence(y, layer.batch_first, total_length=steps)
            if returns_state:
                states += final if kind == "LSTM" else [final]
            return y if layer.batch_first else y.transpose(0, 1)

        return stage

    def scripted(self):
        loop = self.draft.pick(GRULoop, LSTMLoop)(self.features, self.draft.size())
        self.draft.notes += ["scripted", type(loop).__name__]
        self.draft.count(1)
        self.features, loop = loop.units, torch.jit.script(loop)
        self.parts.append(loop)
        return lambda x, *_: loop(x)

    def unrolled(self):
        draft, backwards = self.draft, self.draft.chance(0.2)
        draft.note("unrolled", backwards=backwards)
        if draft.chance(0.6):
            hand = HandCell(draft, self.features)
            hand.step(MATH, torch.zeros(1, self.features), [torch.zeros(1, hand.units)] * hand.state_count)
            self.features, count, step = hand.units, hand.state_count, functools.partial(hand.step, MATH)
        else:
            cell = self.part(draft.pick("LSTMCell", "GRUCell", "RNNCell"), self.features, draft.size())
            self.features, count = cell.hidden_size, 1 + isinstance(cell, nn.LSTMCell)
            draft.count(1)

            def step(x, state):
                return cell(x, tuple(state)) if count == 2 else [cell(x, state[0])]

        units, by_unbind, returns_state = self.features, draft.chance(0.5), draft.chance(0.3)

        def stage(x, named, states):
            state, ys = [x.new_zeros(x.size(0), units)] * count, []
            frames = list(x.unbind(1)) if by_unbind else [x[:, t] for t in range(draft.time)]
            for frame in frames[::-1] if backwards else frames:
                state = step(frame, state)
                ys.append(state[0])
            if returns_state:
                states += state
            return torch.stack(ys[::-1] if backwards else ys, 1)

        return stage

    def between(self):
        kind, size = self.draft.pick(None, None, "LayerNorm", "Dropout", "PReLU", "GELU", "Linear"), self.features
        if kind == "Linear":
            linear = self.part(kind, size, size)
            return lambda x, *_: x + linear(x).tanh()
        part = self.part(kind, *[size] * (kind == "LayerNorm")) if kind else nn.Identity()
        return lambda x, *_: part(x)

    def head(self):
        kind, size = self.draft.pick("none", "last", "last", "mean", "max", "attention", "rows"), self.features
        self.draft.note(f"head {kind}")
        linear, score = self.part("Linear", size, self.draft.size()), self.part("Linear", size, 1)
        pool = {
            "last": lambda x: x[:, -1],
            "mean": lambda x: x.mean(1),
            "max": lambda x: x.max(1)[0],
            "attention": lambda x: (score(x).softmax(1) * x).sum(1),
            "rows": lambda x: x.contiguous().view(-1, size),
        }.get(kind)
        return lambda x, *_: linear(pool(x)).log_softmax(-1) if pool else x


def export(draft, dynamo):
    draft.fix(time=dynamo and draft.chance(0.7))  # that exporter often fails to keep the time free
    network = Network(draft, dynamo).eval()
    free = {x.name: {axis: size for axis, size in enumerate(x.shape) if isinstance(size, str)} for x in draft.feeds}
    if dynamo:
        shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in free.values())
        options = {"dynamic_shapes": (shapes,), "verbose": False, "external_data": draft.chance(0.5)}
    else:
        options = {"dynamic_axes": free, "opset_version": draft.pick(11, 13, 14, 17, 20)}
        options |= draft.some(0.2, do_constant_folding=False)
    inputs = tuple(map(torch.from_numpy, draft.sample()))
    if "scripted" in draft.notes:  # the exporter's own tracer cannot call a scripted module
        network = torch.jit.trace(network, inputs, check_trace=False)
    torch.onnx.export(network, inputs, draft.folder / "model.onnx", input_names=list(free), dynamo=dynamo, **options)
    draft.finish_onnx(format="onnx")


if __name__ == "__main__":
    main(torchscript=functools.partial(export, dynamo=False), dynamo=functools.partial(export, dynamo=True))
