"""Random chains of ordinary ONNX ops. The runtime fuses neighbours, and some of its faults show only in such pairs."""


class Tail:
    """`x` is the chain's end. In its `shape`, what is not a number is a free size, of at least 1."""

    def __init__(self, writer, x, shape):
        self.op, self.draft, self.x, self.shape = writer.op, writer.draft, x, shape
        moves = [self.transpose, self.take, self.cut, self.pad, self.join, self.merge, self.new_axis]
        sums = [self.by_channel, self.by_channel, self.reduce, self.activate, self.centre, self.dense, self.convolve]
        for _ in range(self.draft.size(0, 7)):
            step, axis = self.draft.pick(*moves, *sums), self.draft.size(0, len(self.shape) - 1)
            self.draft.note(step.__name__, axis=axis)
            step(axis)
        self.x = self.op("Identity", self.x)

    def is_fixed(self, axis):
        return isinstance(self.shape[axis], int)

    def resize(self, axis, function):
        self.shape[axis] = function(self.shape[axis]) if self.is_fixed(axis) else "free"

    def transpose(self, axis):
        order = self.draft.random.permutation(len(self.shape)).tolist()
        self.x, self.shape = self.op("Transpose", self.x, perm=order), [self.shape[i] for i in order]

    def take(self, axis):
        if len(self.shape) > 1:
            self.x = self.op("Gather", self.x, self.draft.pick(0, -1), axis=axis)
            del self.shape[axis]

    def cut(self, axis):
        start, stop, step = self.draft.pick((0, 2, 1), (-1, 2**63 - 1, 1), (0, 2**31 - 1, 2), (-1, -(2**63) + 1, -1))
        self.x = self.op("Slice", self.x, [start], [stop], [axis], [step])
        self.resize(axis, lambda size: len(range(size)[start:stop:step]))

    def pad(self, axis):
        amounts = [amount * (i == axis) for amount in (2, 1) for i in range(len(self.shape))]
        self.x = self.op("Pad", self.x, amounts, mode=self.draft.pick("constant", "edge"))
        self.resize(axis, lambda size: size + 3)

    def join(self, axis):
        self.x = self.op("Concat", self.x, self.op("Tanh", self.x), axis=axis)
        self.resize(axis, lambda size: 2 * size)

    def merge(self, axis):
        if len(self.shape) > 1:
            self.x = self.op("Reshape", self.x, [0] * (len(self.shape) - 2) + [-1])
            self.shape[-2:] = [self.shape[-2] * self.shape[-1] if self.is_fixed(-2) and self.is_fixed(-1) else "free"]

    def new_axis(self, axis):
        if len(self.shape) < 5:
            self.x = self.op("Unsqueeze", self.x, [axis])
            self.shape.insert(axis, 1)

    def by_channel(self, axis):
        size = self.shape[axis] if self.is_fixed(axis) else 1
        operands = [self.x, self.draft.weight([size]).reshape(-1, *[1] * (len(self.shape) - axis - 1))]
        op_type = self.draft.pick("Add", "Mul", "Sub", "Max", "PRelu")
        self.x = self.op(op_type, *(operands[::-1] if op_type != "PRelu" and self.draft.chance(0.3) else operands))

    def reduce(self, axis):
        keep = len(self.shape) == 1 or self.draft.chance(0.4)
        self.x = self.op(
            self.draft.pick("ReduceMean", "ReduceMax", "ReduceL1"), self.x, axes=[axis], keepdims=int(keep)
        )
        self.shape[axis : axis + 1] = [1] * keep

    def activate(self, axis):
        op_type = self.draft.pick("Relu", "Sigmoid", "Elu", "LeakyRelu", "HardSigmoid", "Abs", "Softmax", "LogSoftmax")
        self.x = self.op(op_type, self.x, **({"axis": axis} if op_type.endswith("max") else {}))

    def centre(self, axis):
        self.x = self.x - self.op("ReduceMean", self.x, axes=[axis])

    def dense(self, axis):
        if self.is_fixed(-1):
            size = self.draft.pick(self.shape[-1], self.draft.size())
            self.x, self.shape[-1] = self.op("MatMul", self.x, self.draft.weight([self.shape[-1], size])), size

    def convolve(self, axis):
        if len(self.shape) in (3, 4) and self.is_fixed(1):
            space, channels = len(self.shape) - 2, self.shape[1]
            groups = self.draft.pick(1, channels)
            weights = self.draft.weight([channels, channels // groups, *[3] * space])
            self.x = self.op("Conv", self.x, weights, group=groups, pads=[1] * 2 * space)
