"""Any text is either read or refused with our own error, and what is written by the grammar reads back."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mo_rnn import Between, ConversionError, InputSpec, OptionError, convert_model
from mo_rnn.options.keywords import read_options
from mo_rnn.options.syntax import ELEMENT_TYPES

from .models import CAUSAL_GRU

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
PIECES = [
    *"[](){},:?-. 0n²'",
    "->",
    "..",
    "...",
    "3",
    "frames",
    "conv",
    "f32",
    "1e999",
    "nan",
    "9" * 30,
    "MakeStateful",
]
soup = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
sizes = st.integers(0, 10**6)
dimensions = st.none() | sizes | st.builds(lambda low, more: Between(low, low + more + 1), sizes, sizes)


@pytest.mark.parametrize("flag", ["input_shape", "freeze_placeholder_with_value", "mean_values", "layout", "transform"])
@seeded
@given(text=soup)
def test_any_text_is_read_or_refused(flag, text):
    with contextlib.suppress(OptionError):
        assert read_options({flag: text}) == read_options({flag: f" {text} "})


@seeded
@given(text=soup | soup.map("frames[{}]".format) | soup.map("frames->{}".format))
def test_any_input_converts_or_is_refused_by_name(text):
    try:
        assert convert_model(CAUSAL_GRU, input=text).outputs[0].name == "gains"
    except ConversionError as error:
        assert "cannot be converted" not in error.cause


@seeded
@given(
    name=st.text("abé/:_0 ", min_size=1).map(str.strip).filter(bool),
    shape=st.lists(dimensions, max_size=4),
    dtype=st.sampled_from(sorted(ELEMENT_TYPES)),
    value=st.lists(st.integers(-9, 9) | st.floats(-1e9, 1e9), max_size=3),
    separator=st.sampled_from([",", ", ", " "]),
)
def test_an_input_reads_back(name, shape, dtype, value, separator):
    words = [
        "?" if size is None else f"{size.low}..{size.high}" if type(size) is Between else str(size) for size in shape
    ]
    text = f"{name}[{separator.join(words)}]{{{dtype}}}->[{separator.join(map(str, value))}]"
    assert read_options({"input": f"{text},z"}).input == (
        InputSpec(name, tuple(shape), ELEMENT_TYPES[dtype], value),
        InputSpec("z"),
    )
