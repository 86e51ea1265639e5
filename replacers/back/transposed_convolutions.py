"""The runtime's transposed convolution is several times slower than its convolution."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, layers, ops, replacer

from .small_convolutions import MOST_POSITIONS


@replacer(ops.TransposedConvolution, phase="back", target="cpu")
def convolve_with_flipped_kernel(b: Builder, node: Node) -> Value | None:
    """With no stride it is a convolution that pads by its reach, less what it crops."""
    op, (x, weights) = node.op, node.inputs
    if not weights.constant or max(op.strides) > 1:
        return None
    groups, _, _, *kernel = weights.type.static_shape
    reach = [extent - 1 for extent in op.extents(kernel)]
    before = [amount - cropped for amount, cropped in zip(reach, op.pads_begin)]
    after = [amount - cropped + more for amount, cropped, more in zip(reach, op.pads_end, op.output_padding)]
    if min(before + after) < 0:
        return None
    flipped = b.move_axis(weights, 2, 1)
    for axis in range(3, weights.rank):
        flipped = b.reverse(flipped, axis)
    window = layers.Window(dilations=op.dilations, pads_begin=before, pads_end=after)
    return layers.convolution(b, x, b.reshape(flipped, [-1, *flipped.shape[2:]]), None, window, groups)


@replacer(ops.TransposedConvolution, phase="back", target="cpu")
def convolve_phase_by_phase(b: Builder, node: Node) -> Value | None:
    """With a stride of s, every s-th output meets the same taps. So s outputs in a row become s times the channels."""
    op, (x, weights) = node.op, node.inputs
    if not weights.constant or not x.type.is_static:
        return None
    groups, inputs, outputs, *extents = weights.type.static_shape
    if inputs == 1 < groups:  # a depthwise one has a fast kernel, which more outputs would lose
        return None
    strided = [index for index, stride in enumerate(op.strides) if stride > 1]
    if len(strided) != 1 or not 0 < x.type.with_dim(1, 1).size <= MOST_POSITIONS or op.dilations[strided[0]] > 1:
        return None
    (index,) = strided
    axis, stride, start = index + 2, op.strides[index], op.pads_begin[index]
    if min(start, op.pads_end[index]) < 0:
        return None

    # Tap j * stride + phase becomes tap j of the channels of that phase.
    more = op.output_padding[index]
    kernel = b.pad_axis(weights, axis + 1, 0, more + -(extents[index] + more) % stride)
    kernel = _merged(b, b.move_axis(_parted(b, kernel, axis + 1, -1, stride), axis + 2, 2), 2)

    def on_other_axes(settings: tuple[int, ...], own: int = 0) -> tuple[int, ...]:
        return (*settings[:index], own, *settings[index + 1 :])

    unstrided = op.replace(
        strides=on_other_axes(op.strides, 1),
        pads_begin=on_other_axes(op.pads_begin),
        pads_end=on_other_axes(op.pads_end),
        output_padding=on_other_axes(op.output_padding),
    )
    phases = _parted(b, b.add(unstrided, x, kernel), 1, groups, stride, outputs)
    y = _merged(b, _merged(b, b.move_axis(phases, 2, axis + 2), 1), axis)
    return b.slice(y, axis, start, start + node.output.shape[axis])


def _parted(b: Builder, x: Value, axis: int, *sizes: int) -> Value:
    return b.reshape(x, [*x.shape[:axis], *sizes, *x.shape[axis + 1 :]])


def _merged(b: Builder, x: Value, axis: int) -> Value:
    """With `axis` and the next one as one."""
    return b.reshape(x, [*x.shape[:axis], -1, *x.shape[axis + 2 :]])
