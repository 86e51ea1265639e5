"""The first models of each generator. A refusal is no fault."""

import pytest

from . import chains, graphs, sizes, streams
from .judge import FAILS, REFUSED, RIGHT, WRONG
from .report import describe
from .workers import judge_all


@pytest.mark.parametrize("generator", [streams, sizes, graphs, chains], ids=["streams", "sizes", "graphs", "chains"])
def test_no_model_is_wrong_or_fails(generator):
    judged = list(judge_all(generator, range(8 if generator is chains else 40)))
    faults = [describe(seed, case, verdict) for seed, case, verdict in judged if verdict.status in (WRONG, FAILS)]
    assert not faults, "\n".join(faults)
    assert any(verdict.status == RIGHT for _, _, verdict in judged)


@pytest.mark.parametrize(
    ("seed", "status"),
    [
        pytest.param(4300356, REFUSED, id="a while loop of one step that reads its length"),
        pytest.param(4400437, RIGHT, id="a transposed window that spills into the next frame"),
        pytest.param(4400688, RIGHT, id="a join that is both a context and joined to it"),
        pytest.param(4600318, REFUSED, id="padding that folds away at one step"),
        pytest.param(4600358, RIGHT, id="an added sequence whose last step is picked"),
        pytest.param(30100071, REFUSED, id="a lone step that runs backwards"),
        pytest.param(30400160, REFUSED, id="a delay of the only step, beside states of the model's own"),
    ],
)
def test_rare_streams(seed, status):
    ((_, _, verdict),) = judge_all(streams, [seed])
    assert verdict.status == status


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(20100762, id="a sum with an empty constant, beside a free size"),
        pytest.param(20105060, id="the last of an added axis"),
        pytest.param(30100537, id="operands of two ranks before a squeeze"),
        pytest.param(30101484, id="an image narrower than its kernel"),
        pytest.param(30109136, id="a pool in a loop of no steps"),
        pytest.param(40301443, id="a scatter that rules out one row"),
        pytest.param(40400574, id="a reduction behind a reshape that adds and drops axes"),
        pytest.param(40502366, id="a state of one number that widens to a vector"),
        pytest.param(40201933, id="a free size that is no batch, and cannot be 1"),
        pytest.param(92200648, id="a reshape of sizes that a broadcast ties together"),
        pytest.param(40712706, id="a size from outside a loop, times one from inside"),
        pytest.param(40809433, id="dense layers with a settled choice between them"),
        pytest.param(41612945, id="a cell's sum with a constant of no rows"),
        pytest.param(41619273, id="channels that two rules want a copy of"),
        pytest.param(41711244, id="merged layers whose final states nothing reads"),
    ],
)
def test_rare_graphs(seed):
    ((_, _, verdict),) = judge_all(graphs, [seed])
    assert verdict.status == RIGHT


@pytest.mark.parametrize(
    ("seed", "status"),
    [
        pytest.param(30300016, RIGHT, id="of two merged axes of size 1, only one can be time"),
        pytest.param(30100720, REFUSED, id="either can be time, and the first changes"),
        pytest.param(30200806, REFUSED, id="either can be time, and the second changes"),
        pytest.param(30300995, RIGHT, id="a layer whose rows are bands has no body for one row"),
    ],
)
def test_rare_sizes(seed, status):
    ((_, _, verdict),) = judge_all(sizes, [seed])
    assert verdict.status == status
