"""Builds a recurrent layer from ordinary ops, in one of its many spellings. `pick` makes each choice."""

import functools

import numpy as np

from mo_rnn.plugin import control, lists, ops

from .equations import GATES


class Spelling:
    """One cell. Its choices are made once, so that every step and every tracing spells it alike."""

    def __init__(self, pick, kind, miss, weights, may_hoist):
        self.kind, self.miss, self.weights = kind, miss, weights
        self.pick = functools.cache(lambda question, *options: pick(options))
        self.units = next(iter(weights.values()))[1].shape[0]
        self.hoisted = may_hoist and self.pick("hoisted", False, True)

    def either_order(self, question, op, a, c):
        return op(a, c) if self.pick(question, False, True) else op(c, a)

    def add(self, question, a, c):
        return self.either_order(question, lambda a, c: a + c, a, c)

    def mul(self, question, a, c):
        return self.either_order(question, lambda a, c: a * c, a, c)

    def order(self, gates):
        remaining, chosen = list(gates), []
        while remaining:
            chosen.append(self.pick(("order", gates, len(chosen)), *remaining))
            remaining.remove(chosen[-1])
        return chosen

    def products(self, b, question, x, gates, matrix, bias):
        """x @ matrix(gate) + bias(gate) for each gate, from one fused product or from several."""
        if self.pick((question, "fused"), False, True):
            return {gate: self.product(b, question, x, matrix(gate), bias(gate)) for gate in gates}
        order = self.order(gates)
        fused = self.product(b, question, x, *(np.concatenate([*map(part, order)], -1) for part in (matrix, bias)))
        return dict(zip(order, self.cut(b, question, fused, len(order))))

    def product(self, b, question, x, matrix, bias):
        if self.pick((question, "halved"), False, False, True):
            return (x @ b.const(matrix * 2)) * 0.5 - b.const(-bias)
        return self.add((question, "bias"), x @ b.transpose(b.const(matrix.T.copy())), b.const(bias))

    def cut(self, b, question, fused, count):
        if fused.rank == 2 and self.pick((question, "unbind"), False, True):
            return b.unstack(b.reshape(fused, [-1, count, self.units]), 1)
        return b.split(fused, count, -1)

    def from_input(self, b, x, gates):
        return self.products(b, "input", x, gates, lambda g: self.weights[g][0], lambda g: self.weights[g][2])

    def from_state(self, b, h, gates):
        return self.products(b, "state", h, gates, lambda g: self.weights[g][1], lambda g: self.weights[g][3])

    def sequence(self, b, x):
        """What the steps are cut from: x, or all its products side by side."""
        gates = GATES[self.kind]
        return b.concat([self.from_input(b, x, gates)[gate] for gate in self.order(gates)], -1) if self.hoisted else x

    def inputs(self, b, x, gates):
        every = self.order(GATES[self.kind])
        return dict(zip(every, b.split(x, len(every), -1))) if self.hoisted else self.from_input(b, x, gates)

    def totals(self, b, x, h, gates):
        if self.hoisted or self.pick("apart", False, True):
            inputs, past = self.inputs(b, x, gates), self.from_state(b, h, gates)
            return {gate: self.add("total", inputs[gate], past[gate]) for gate in gates}
        step = self.pick("h first", 1, -1)
        return self.products(
            b,
            "joint",
            b.concat([x, h][::step], -1),
            gates,
            lambda g: np.concatenate(self.weights[g][:2][::step]),
            lambda g: self.weights[g][2] + self.weights[g][3],
        )

    def step(self, b, x, h, c):
        if self.kind == "rnn":
            new = b.add(ops.Tanh(), self.totals(b, x, h * h if self.miss == "squared" else h, "n")["n"])
        elif self.kind in ("lstm", "coupled"):
            new, c = self.lstm(b, x, h, c)
        else:
            new = self.gru(b, x, h)
        return (new + 0.5 * h if self.miss == "leak" else new), c

    def blend(self, keep, old, new):
        form = self.pick("blend", "plain", "difference", "negated")
        if form == "plain":
            return self.add("sum", self.mul("old", keep, old), self.mul("new", 1 - keep, new))
        if form == "difference":
            return self.add("sum", new, self.mul("old", keep, old - new))
        return self.mul("old", keep, old) - self.mul("new", keep - 1, new)

    def lstm(self, b, x, h, c):
        totals = self.totals(b, x, h, GATES[self.kind])
        if self.miss == "gate_reads_c":
            totals["i"] = self.totals(b, x, c, "i")["i"]
        gates = {name: b.add(ops.Tanh() if name == "g" else ops.Sigmoid(), total) for name, total in totals.items()}
        if self.kind == "coupled":
            new_c = self.blend(gates["i"], gates["g"], c)
        else:
            kept = self.mul("f", gates["f"], {"forget_h": h, "forget_twice": gates["f"] * c}.get(self.miss, c))
            admitted = self.mul("i", gates["i"], gates["g"])
            new_c = kept - admitted if self.miss == "minus" else self.add("c", kept, admitted)
        return self.mul("o", gates["o"], b.add(ops.Tanh(), c if self.miss == "old_c_out" else new_c)), new_c

    def gru(self, b, x, h):
        totals = self.totals(b, x, h, "zr")
        reset = b.add(ops.Sigmoid(), totals["r"])
        if self.miss == "reset_input":
            candidate = reset * self.inputs(b, x, "n")["n"] + self.from_state(b, h, "n")["n"]
        elif self.kind == "gru":
            candidate = self.totals(b, x, self.mul("r", reset, h), "n")["n"]
        else:
            candidate = self.add(
                "n", self.inputs(b, x, "n")["n"], self.mul("r", reset, self.from_state(b, h, "n")["n"])
            )
        n, z = b.add(ops.Tanh(), candidate), b.add(ops.Sigmoid(), totals["z"])
        if self.miss == "blend_by_both":
            return z * h + (1 - reset) * n
        if self.miss == "minus":
            return z * h - (1 - z) * n
        return (
            self.blend(b.add(ops.Sigmoid(), -totals["z"]), n, h)
            if self.pick("admits", False, True)
            else self.blend(z, h, n)
        )


def run_steps(b, form, cells, x, states, real_at, backwards):
    """Runs stacked `cells` over a time-major x. `real_at(b, t)` gives a step's [N, 1] mask, or None."""

    def step(b, t, x_t, states):
        real, following = real_at(b, t), []
        for cell, h, c in zip(cells, states[::2], states[1::2]):
            x_t, new_c = cell.step(b, x_t, h, c)
            following += [x_t, new_c]
        if real is None:
            return following, x_t
        return [new if new is old else b.where(real, new, old) for new, old in zip(following, states)], b.where(
            real, x_t, 0
        )

    return FORMS[form](b, step, cells[0].sequence(b, x), states, backwards)


def _unrolled(b, step, x, states, backwards):
    outputs = {}
    for t in range(x.shape[0])[:: -1 if backwards else 1]:
        states, outputs[t] = step(b, b.const(t), b.gather(x, t), states)
    return b.stack([outputs[t] for t in sorted(outputs)], 0), states


def _scan(b, step, x, states, backwards):
    def body(b, iteration, states, slices):
        states, y = step(b, b.dim(x, 0) - 1 - iteration if backwards else iteration, slices[0], states)
        return control.Step(states, [y])

    states, (y,) = control.loop(b, body, states, [b.reverse(x, 0) if backwards else x])
    return b.reverse(y, 0) if backwards else y, states


def _while(b, step, x, states, backwards):
    def body(b, variables):
        t, outputs, *states = variables
        states, y = step(b, t, b.gather(x, t), states)
        return [t - 1 if backwards else t + 1, lists.set_item(b, outputs, t, y), *states]

    def goes_on(b, variables):
        return b.add(ops.LessEqual(), 0, variables[0]) if backwards else b.add(ops.Less(), variables[0], b.dim(x, 0))

    first = b.dim(x, 0) - 1 if backwards else b.const(0)
    _, y, *states = control.while_loop(b, goes_on, body, [first, lists.empty(b, b.dim(x, 0), x.dtype), *states])
    return y, states


def _packed_scan(b, step, x, states, backwards):
    sizes = [state.shape[1] for state in states]

    def packed_step(b, t, x_t, packed):
        states, y = step(b, t, x_t, b.split(packed[0], sizes, 1))
        return [b.concat(states, 1)], y

    y, (packed,) = _scan(b, packed_step, x, [b.concat(states, 1)], backwards)
    return y, b.split(packed, sizes, 1)


FORMS = {"unrolled": _unrolled, "scan": _scan, "while": _while, "packed": _packed_scan}
