"""The integer forms of a layer of cells."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from mo_rnn.plugin import Builder, Options, Tensor, Value, cells, ops

from .. import cell_forms, costs, native
from ..cell_forms import CellLayer
from ..forms import Form, Sizes
from . import products
from .kernel import Int8Cell
from .ranges import ANY, UNIT, Range

_KERNEL_GAIN, _PRODUCT_GAIN, _LESSER_GAIN = 3.0, 2.0, 1.4  # speed-ups over the same products in floats
_KERNEL_STEP = 0.5  # microseconds for each step
_TURNING_OPS = 16  # the cost, in ops, of rearranging several rows for a 1x1 convolution and back
_PRODUCT_OPS, _PEAK_OPS = 3, 4  # extra ops of an integer product, and of finding its input's range at run time


class Int8Layer(ops.RNNSequence):
    """A layer that may compute in integers. `low` and `high` are the `Range` of its input."""

    unrounded: tuple[Tensor, ...] = ()  # the original W and R; the ports hold rounded ones, for the float forms
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    has_unit_state: bool = False  # h stays within -1 to 1
    copies: int = 0  # how many copies of x the integer kernel needs; 0 if it cannot be used
    is_rounded: bool = False  # x is already rounded to 256 levels that span its values in this call
    is_tight: bool = False  # the input's range is narrow enough to quantise it with fixed levels
    by_matmul: bool = False  # products are MatMuls, and not 1x1 convolutions

    @property
    def input_range(self) -> Range:
        return Range(np.array(self.low), np.array(self.high))

    @property
    def is_exact(self) -> bool:
        """Whether the weights must not be rounded again.

        That holds for a fixed-point cell, where a tiny error in a weight soon moves the rounded state by whole levels.
        """
        return bool(self.cell.state_steps)

    @property
    def state_range(self) -> Range:
        if self.cell.state_steps:
            steps = self.cell.state_steps[0]
            return Range.of(steps.low * steps.size, steps.high * steps.size)
        return UNIT if self.has_unit_state else ANY


def _marked(layer: CellLayer) -> Int8Layer:
    assert isinstance(layer.op, Int8Layer)
    return layer.op


def _unrounded(b: Builder, layer: CellLayer) -> ops.Ports[Value]:
    w, r = map(b.const, _marked(layer).unrounded)
    return layer.ports._replace(w=w, r=r)


def _obstacle(layer: CellLayer, options: Options) -> str:
    return "" if isinstance(layer.op, Int8Layer) else "it is not quantised, or too small to gain by it"


def _kernel_obstacle(layer: CellLayer, options: Options) -> str:
    if obstacle := _obstacle(layer, options) or native.obstacles(layer.op, layer.ports):
        return obstacle
    op, ports = _marked(layer), layer.ports
    causes = {
        "the cell is neither an LSTM nor a GRU that resets before its product": op.cell.kind != ops.LSTM
        and not layer.resets_before_product,
        "the range of x is not known": op.input_range.magnitude == math.inf,
        "h may lie outside -1 to 1": not op.has_unit_state,
        "it cannot keep the cell state at the end of a shorter row": ports.lengths,
        "it would round more coarsely than allowed": not op.copies,
        "it cannot run a single step with a free batch": ports.x.shape[1] == 1
        and not isinstance(ports.x.shape[0], int),
    }
    return next((f"the integer kernel is ruled out: {cause}" for cause, holds in causes.items() if holds), "")


def _kernel(b: Builder, layer: CellLayer) -> Sequence[Value]:
    op = _marked(layer)
    cell = Int8Cell(**op.cell.as_dict(), low=op.low, high=op.high, copies=op.copies)
    return native.run(b, op.replace(cell=cell), _unrounded(b, layer))


def _kernel_cost(layer: CellLayer, sizes: Sizes) -> float:
    repeated = costs.product(sizes.rows * sizes.steps, costs.typical(layer.ports.w.type.size))
    products = (cell_forms.products_cost(layer, sizes) + (_marked(layer).copies - 1) * repeated) / _KERNEL_GAIN
    return costs.KERNEL + 2 * sizes.op + sizes.steps * _KERNEL_STEP + products


def _in_integers(name: str) -> Form[CellLayer]:
    """The float form called `name`, with its products computed in integers."""
    floats = next(form for form in cell_forms.CELL_FORMS if form.name == name)

    def build(b: Builder, layer: CellLayer) -> Sequence[Value]:
        op = _marked(layer)
        ranges = (
            op.input_range if op.is_tight else op.input_range.sign,
            ANY if layer.ports.projection else op.state_range,
        )
        linear = functools.partial(products.linear, by_matmul=op.by_matmul, is_exact=op.is_exact)
        of_x, of_h = (functools.partial(linear, known=known) for known in ranges)
        if op.is_rounded:
            of_x = functools.partial(products.linear_on_own_grid, by_matmul=op.by_matmul)
        return floats.build(b, layer._replace(ports=_unrounded(b, layer), products=cells.Products(of_x, of_h)))

    def cost(layer: CellLayer, sizes: Sizes) -> float:
        count = 1 + layer.resets_before_product + bool(layer.ports.projection)
        op = _marked(layer)
        is_slow = not op.by_matmul and not (sizes.has_fixed_rows and sizes.rows == 1)
        more_ops = _PRODUCT_OPS + _PEAK_OPS * (not op.has_unit_state) + _TURNING_OPS * is_slow
        added, gain = (
            sizes.steps * count * more_ops * sizes.op,
            _LESSER_GAIN if op.is_exact or is_slow else _PRODUCT_GAIN,
        )
        return floats.cost(layer, sizes) + added - cell_forms.products_cost(layer, sizes) * (1 - 1 / gain)

    def obstacle(layer: CellLayer, options: Options) -> str:
        return _obstacle(layer, options) or floats.obstacle(layer, options)

    return Form(f"int8_{floats.name}", build, cost, obstacle)


INT8_FORMS: tuple[Form[CellLayer], ...] = (
    Form("int8_kernel", _kernel, _kernel_cost, _kernel_obstacle, is_kernel=True),
    _in_integers("unrolled"),
    _in_integers("loop"),
)
