"""What the page holds. test_page_in_browser.py tests what it does."""

import itertools
import json
import re

import numpy as np

from mo_rnn import ir
from mo_rnn.ir.inspect.page import to_html, values
from mo_rnn.ir.inspect.page.arrangement import lay_out
from tests.helpers import build, floats, rewrite

from .sample import RELEASED, write


def page_data(xml):
    model = ir.read(xml)
    return json.loads(re.search(r'application/json">(.*?)</script>', to_html(model, ir.summarise(model)))[1])


def constants(xml):
    return [layer["constant"] for layer in page_data(xml)["layers"] if layer["type"] == "Const"]


def test_edges_lead_downwards_and_boxes_do_not_overlap():
    steps = 500
    edges = [(0, step) for step in range(1, steps, 7)] + [(step, step + 1) for step in range(1, steps)]
    points, _ = lay_out(steps + 3, edges)
    assert all(points[a][1] < points[b][1] for a, b in edges)
    assert len(points) == steps + 3
    rows = sorted((y, x) for x, y in points.values())
    assert all(a[0] != b[0] or b[1] - a[1] >= 196 for a, b in itertools.pairwise(rows))


def test_boxes_on_a_cycle_get_places_of_their_own():
    points, _ = lay_out(5, [(0, 1), (1, 2), (2, 3), (3, 1), (3, 4), (4, 4)])
    assert len(set(points.values())) == 5


def test_the_page_names_no_other_file():
    model = ir.read(RELEASED)
    page = to_html(model, ir.summarise(model))
    assert set(re.findall(r"https?://[^\"]*", page)) == {"http://www.w3.org/2000/svg"}
    assert "src=" not in page


def test_values_that_json_or_javascript_would_change_stay_exact(tmp_path):
    odd, large = np.array([np.nan, -np.inf], np.float32), np.array([2**63 - 1])
    graph = build(lambda b, x, n: [x + odd, n + large], x=(2,), n=(np.int64, (1,)))
    assert constants(write(graph, tmp_path / "m.xml")) == [{"values": "[nan, -inf]"}, {"values": f"[{2**63 - 1}]"}]


def test_statistics_stop_at_the_limit_and_say_so(tmp_path, monkeypatch):
    monkeypatch.setattr(values, "MOST_READ_BYTES", 500)
    weights = floats(10, 10, seed=1)
    graph = build(lambda b, x: x @ weights @ floats(10, 10, seed=2), x=(1, 10))
    first, second = constants(write(graph, tmp_path / "m.xml"))
    assert first["statistics"].startswith(f"min {weights.min():.4g}, max {weights.max():.4g}")
    assert "--layer" in second["statistics"]


def test_a_compressed_weight_shows_in_its_reader(tmp_path):
    graph = rewrite(build(lambda b, x: x @ b.const(floats(64, 64)), x=(1, 64)), compress_to_fp16=True)
    data = page_data(write(graph, tmp_path / "m.xml"))
    boxes = [data["layers"][box["layer"]] for box in data["scopes"][0]["boxes"]]
    assert [layer["type"] for layer in boxes] == ["Parameter", "MatMul", "Result"]
    assert data["layers"][boxes[1]["inputs"][1]["stored"]]["outputs"][0]["tensor"] == "f16[64,64]"
