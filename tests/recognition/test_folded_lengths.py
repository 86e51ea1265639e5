"""An unrolled model takes no new length if its use of the length folds away at the file's own."""

import functools

import numpy as np
import pytest

import mo_rnn
from tests.generated.builder import FLOAT
from tests.helpers import assert_close, floats, run

from .chains import WIDTH, converted, expected, plain, trimmed_blocks, written


@pytest.mark.parametrize(
    ("front", "message"),
    [
        (lambda net, x: net.add(x, net.op("Cast", net.op("Shape", x, start=1, end=2), to=FLOAT)), "computes with"),
        (lambda net, x: net.slice(x, 1, 0, 6), "cuts the sequence to 6"),
    ],
)
def test_what_would_fold_at_the_old_length_is_refused(front, message):
    with pytest.raises(mo_rnn.ConversionError, match=message):
        mo_rnn.convert_model(written(lambda net, x, steps: plain(net, front(net, x), steps), 6), input="x[2,9,4]")


def length_of(net, x):
    return net.op("Shape", x, start=1, end=2)


def padded_to_multiple(net, x):
    amount = net.op("Mod", net.op("Neg", length_of(net, x)), net.ints([2]))
    return net.op("Pad", x, net.op("Concat", net.ints([0] * 4), amount, net.ints([0]), axis=0))


def behind_zeros(net, x, count):
    return net.op("Concat", net.const(np.zeros((2, count, WIDTH))), x, axis=1)


def cut_at(net, x, place):
    spans = [(net.ints([0]), place), (place, net.ints([2**62]))]
    return [net.op("Slice", x, start, stop, net.ints([1])) for start, stop in spans]


FOLDING = {
    "the last 10": lambda net, x: net.slice(x, 1, -10),
    "the first 10": lambda net, x: net.slice(x, 1, 0, 10),
    "the last 6": lambda net, x: net.slice(x, 1, -6),
    "a memory of 6": lambda net, x: net.slice(behind_zeros(net, x, 6), 1, -6),
    "a delay of 8": lambda net, x: net.add(x, net.slice(behind_zeros(net, x, 8), 1, 0, 6)),
    "the last 10, backwards": lambda net, x: net.slice(x, 1, -1, -11, -1),
    "plus the length": lambda net, x: net.add(x, net.op("Cast", length_of(net, x), to=FLOAT)),
    "padding": padded_to_multiple,
    "a roll by 6": lambda net, x: net.op(
        "Concat", *cut_at(net, x, net.op("Mod", net.ints([-6]), length_of(net, x)))[::-1], axis=1
    ),
}


@pytest.mark.parametrize(("is_ahead", "length"), [(True, 6), (False, 6), (False, "T")])
@pytest.mark.parametrize("use", FOLDING)
def test_what_folds_away_ahead_of_a_chain_or_behind_it_takes_no_new_length(use, is_ahead, length):
    def chain(net, x, steps):
        return plain(net, FOLDING[use](net, x), steps) if is_ahead else FOLDING[use](net, plain(net, x, steps))

    with pytest.raises(mo_rnn.OptionError, match=r"computes with|cuts the sequence|shows only at greater"):
        mo_rnn.convert_model(written(chain, 6, length), input="x[2,?,4]")


@pytest.mark.parametrize("use", FOLDING)
def test_a_trim_does_not_hide_what_folds_away(use):
    source = written(functools.partial(trimmed_blocks, use=FOLDING[use]), 6)
    with pytest.raises(mo_rnn.OptionError, match=r"computes with|cuts the sequence|shows only at greater"):
        mo_rnn.convert_model(source, input="x[2,?,4]")


@pytest.mark.parametrize(("start", "stop", "length"), [(1, 7, 6), (1, 7, "T"), (-6, 2**62, 6)])
def test_a_trim_that_drops_the_front_takes_no_new_length(start, stop, length):
    def chain(net, x, steps):
        y = net.slice(net.pad(x, 1, 2, 2), 1, start, stop)
        return net.add(net.add(plain(net, y, steps), y), x)

    with pytest.raises(mo_rnn.OptionError, match="out of a longer sequence"):
        mo_rnn.convert_model(written(chain, 6, length), input="x[2,?,4]")


def test_a_strided_cut_keeps_its_bounds(tmp_path):
    def chain(net, x, steps):
        return net.slice(plain(net, x, steps), 1, -5, step=2)

    _, compiled = converted(written(chain, 6), tmp_path, input="x[2,?,4]")
    assert_close(run(compiled, x := floats(2, 17, WIDTH)), expected(chain, x))


def behind_split(place):
    def chain(net, x, steps):
        return plain(net, net.op("Concat", *cut_at(net, x, place(net, x))[::-1], axis=1), steps)

    return chain


def test_a_part_that_is_empty_at_every_length_streams(tmp_path):
    chain, x = behind_split(length_of), floats(2, 9, WIDTH)
    request = converted(written(chain, 6), tmp_path, input="x[2,?,4]", stateful=True)[1].create_infer_request()
    outputs = [request.infer([chunk.copy()])[0] for chunk in np.split(x, [2], 1)]
    assert_close([np.concatenate(outputs, 1)], expected(chain, x))


def test_a_part_that_is_empty_only_at_the_old_length_does_not_stream():
    with pytest.raises(mo_rnn.ConversionError, match=r"cuts the sequence|cannot stream"):
        mo_rnn.convert_model(written(behind_split(lambda net, x: net.ints([6])), 6), input="x[2,?,4]", stateful=True)


def test_a_cut_that_the_new_length_never_reaches_is_harmless(tmp_path):
    def chain(net, x, steps):
        return net.slice(plain(net, x, steps), 1, -10)

    _, compiled = converted(written(chain, 6), tmp_path, input="x[2,1..10,4]")
    assert_close(run(compiled, x := floats(2, 10, WIDTH)), expected(chain, x))
