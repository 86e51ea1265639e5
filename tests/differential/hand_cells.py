"""Recurrent cells as people write them by hand, in many spellings, for any framework.

`math` gives a framework's `affine` (x, matrix, bias), `concat`, `split`, `sigmoid` and `tanh`; the rest are operators.
"""


class HandCell:
    def __init__(self, draft, features):
        self.draft, self.features, self.units = draft, features, draft.size()
        self.kind = draft.pick("lstm", "lstm", "coupled_lstm", "gru", "gru", "gru_reset_after", "rnn", "minimal_gated")
        self.products = draft.pick("joined", "separate", "per_gate")
        self.forget_bias = draft.pick(0.0, 1.0)
        self.update = draft.pick("z_keeps", "z_replaces", "difference")
        self.order = "".join(draft.random.permutation(list("ifco")))
        self.state_count = 2 if "lstm" in self.kind else 1
        self.weights = {}
        draft.count(1, plain=self.kind != "minimal_gated")
        draft.note(f"hand-written {self.kind}", products=self.products, update=self.update, order=self.order)

    def step(self, math, x, states):
        """The next states, of which the first is the output."""
        self.math = math
        return getattr(self, "lstm" if "lstm" in self.kind else self.kind)(x, *states)

    def lstm(self, x, h, c):
        sigmoid, tanh = self.math.sigmoid, self.math.tanh
        gates = self.gates(self.order if self.kind == "lstm" else self.order.replace("f", ""), x, h)
        i = sigmoid(gates["i"])
        if self.kind == "lstm":
            f = sigmoid(gates["f"] + self.forget_bias if self.forget_bias else gates["f"])
        else:
            f = 1.0 - i
        c = f * c + tanh(gates["c"]) * i
        return [sigmoid(gates["o"]) * tanh(c), c]

    def gru(self, x, h):
        gates = self.gates("rz", x, h)
        candidate = self.gates("n", x, self.math.sigmoid(gates["r"]) * h)["n"]
        return self.blend(self.math.sigmoid(gates["z"]), h, self.math.tanh(candidate))

    def gru_reset_after(self, x, h):
        math = self.math
        new = math.split(self.dense("w", x, self.features, 3), 3)
        old = math.split(self.dense("r", h, self.units, 3), 3)
        candidate = math.tanh(new[2] + old[2] * math.sigmoid(new[0] + old[0]))
        return self.blend(math.sigmoid(old[1] + new[1]), h, candidate)

    def rnn(self, x, h):
        return [self.math.tanh(self.gates("h", x, h)["h"])]

    def minimal_gated(self, x, h):
        f = self.math.sigmoid(self.gates("f", x, h)["f"])
        return self.blend(f, h, self.math.tanh(self.gates("n", x, f * h)["n"]))

    def blend(self, z, h, candidate):
        if self.update == "difference":
            return [candidate + z * (h - candidate)]
        return [z * h + (1.0 - z) * candidate if self.update == "z_keeps" else h * (1.0 - z) + candidate * z]

    def gates(self, names, x, h):
        if self.products == "per_gate" and len(names) > 1:
            return {name: self.gates(name, x, h)[name] for name in names}
        count = len(names)
        if self.products == "joined":
            total = self.dense(names, self.math.concat([x, h]), self.features + self.units, count)
        else:
            total = self.dense(f"{names}_w", x, self.features, count) + self.dense(f"{names}_r", h, self.units, count)
        return dict(zip(names, self.math.split(total, count) if count > 1 else [total]))

    def dense(self, name, x, features, gates):
        if name not in self.weights:
            self.weights[name] = [
                self.draft.weight(shape) for shape in ([features, gates * self.units], [gates * self.units])
            ]
        return self.math.affine(x, *self.weights[name])


class TensorFlowMath:
    def __init__(self, tf):
        self.sigmoid, self.tanh = tf.sigmoid, tf.tanh
        self.affine = lambda x, matrix, bias: tf.matmul(x, matrix) + bias
        self.concat = lambda parts: tf.concat(parts, 1)
        self.split = lambda x, count: tf.split(x, count, 1)
