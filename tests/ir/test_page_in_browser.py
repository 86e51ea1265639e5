import contextlib
import html
import io
import re

import pytest

from mo_rnn import ops
from mo_rnn.ir.inspect.command import main
from tests.helpers import build, rewrite

from .browser import Browser, Keys
from .sample import RELEASED, edited, peephole_graph, write


@pytest.fixture(scope="module")
def session():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(session):
    yield session
    assert session.errors() == []  # a fetch would be one too, since the page's policy forbids it


def page_of(xml, folder, *flags):
    with contextlib.redirect_stdout(io.StringIO()):
        main([str(xml), "--html", str(folder / "page.html"), *flags])
    return folder / "page.html"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return page_of(RELEASED, tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Over 2,100 boxes, and 30 outputs."""

    def unrolled(b, x, h):
        steps = [h]
        for step in range(691):
            steps.append(b.add(ops.Tanh(), b.add(ops.Gather(0), x, b.const(step)) + steps[-1]))
        return steps[-30:]

    folder = tmp_path_factory.mktemp("large")
    return page_of(write(build(unrolled, x=(700, 4), h=(4,)), folder / "m.xml"), folder)


def place(page):
    """The body on view, the zoom, the chosen layer and where it is on the screen."""
    (frame,) = page.frames(".chosen .face")
    return page.text("#path a, #zoom-reset, .chosen .name, #panel h2"), *frame["middle"]


def near(wanted):
    return pytest.approx(wanted, abs=1.5)


def is_readable(page, box):
    (frame,) = page.frames(f"{box} .name")
    return frame["in_view"] and frame["height"] >= 11


def colour(page, selector, name):
    return [int(part) for part in re.findall(r"\d+", page.style(selector, name))[:3]]


def is_red(rgb):
    return rgb[0] > 200 and max(rgb[1:]) < 110


def test_leaving_a_body_returns_to_the_same_place_and_so_do_back_and_reload(page, sample):
    page.open(sample)
    page.search("sign")
    page.find("#zoom-in").click()
    x, y = page.frames(".chosen .face")[0]["middle"]
    page.point_at(".chosen").click_and_hold().move_by_offset(70, -45).release().perform()
    outside = place(page)
    assert outside[1:] == near((x + 70, y - 45))

    page.point_at(".chosen").double_click().perform()
    page.find(".box .type", "Negative").click()
    inside = place(page)
    assert page.texts("#path a") == ["sample", "sign (then)"]
    page.driver.refresh()
    assert place(page) == near(inside)
    page.find("#leave").click()
    assert place(page) == near(outside)
    page.driver.back()
    assert place(page) == near(inside)
    page.driver.forward()
    assert place(page) == near(outside)


def test_a_loop_shows_its_port_map_and_a_bodys_input_its_source(page, sample):
    page.open(sample)
    page.follow("smoother")
    rows = page.text("#panel tr")
    assert re.search(r"slice \S+ f32\[\?,2,4\] → \S+ cut along axis 0", rows)
    assert re.search(r"state \S+ f32\S+ → \S+ the first value of a state; then smoother/Result", rows)
    assert "all iterations, joined along axis 0" in rows

    page.follow("Open body")
    page.find(".box .type", "Parameter · slice").click()
    source = page.text(".chosen .name").removeprefix("← ")
    page.follow(source)
    assert (page.text("#panel h2"), len(page.texts("#path a"))) == (source, 2)


def test_search_ranks_says_what_matched_and_steps(page, sample):
    page.open(sample)
    page.press("/", "ENCODER")
    rows = page.texts("#panel tr")
    assert rows[0] == "name encoder RNNSequence"
    assert "constant encoder/Const_2 Const" in rows
    assert page.text("#count") == f"{len(rows)} found"
    assert page.texts(".box.hit .name") == [x for x in page.texts(".box .name") if x.startswith("encoder")]

    page.press(Keys.ENTER, Keys.ENTER)
    assert (page.text("#count"), page.text(".chosen .name")) == (f"2 of {len(rows)}", rows[1].split()[1])
    page.press(Keys.ENTER, Keys.ENTER, holding=Keys.SHIFT)
    assert page.text("#count") == f"{len(rows)} of {len(rows)}"

    page.search("total")
    assert page.text(".match") == "Matched its state: total"
    page.search("Sin")
    assert (page.text(".chosen .type"), len(page.texts("#path a"))) == ("Sin", 3)
    page.press(Keys.ESCAPE, Keys.BACKSPACE)
    assert page.text(".chosen .type") == "Loop [+]"


def test_the_summary_is_links_and_escape_returns_to_it(page, sample):
    page.open(sample)
    for text, type in (("negate", "Parameter"), ("out1", "Result"), ("encoder", "RNNSequence"), ("write", "Assign")):
        page.follow(text)
        assert page.text(".chosen .type") == type
        assert is_readable(page, ".chosen")
        page.press(Keys.ESCAPE)
    page.follow("If 2")
    assert page.text("#panel h2") == "2 found"

    page.press(Keys.ESCAPE)
    page.follow("total")
    page.follow("sum/Assign")
    assert "read by sum/ReadValue in the next call" in page.texts("#panel tr")


def test_links_go_by_id_and_names_stay_text(page, tmp_path):
    name = "</script><!--<img src=x onerror=\"document.title='run'\">$data"
    xml = edited(tmp_path, 'name="encoder"', f'name="{html.escape(name)}"')
    page.open(page_of(edited(tmp_path, 'name="smoother"', f'name="{html.escape(name)}"', xml), tmp_path))
    for number, type in enumerate(("RNNSequence", "Loop [+]")):
        page.follow(name, number)
        assert (page.text(".chosen .type"), page.text("#panel h2")) == (type, name)
        page.press(Keys.ESCAPE)
    assert (page.texts("img"), page.driver.title) == ([], "sample")


def test_details_give_form_roles_and_values(page, sample, tmp_path):
    page.open(sample)
    page.follow("encoder")
    rows = {row.split()[0]: row for row in page.texts("#panel tr")}
    assert {"X", "H", "lengths", "W", "R", "B"} <= rows.keys()
    assert (rows["form"], rows["B"].split("] ")[1]) == ("form kernel", "[[0, 0, 0, 0]]")
    page.follow(rows["B"].split()[1])
    assert (page.text("#panel code"), page.text(".reader .name")) == ("[[0, 0, 0, 0]]", "encoder")

    page.open(page_of(write(rewrite(peephole_graph(steps=2)), tmp_path / "m.xml"), tmp_path))
    page.search("type:Sigmoid")
    assert "LSTM of 4, forward | form unrolled | why no kernel takes peepholes" in page.text("#panel tr")


def test_damage_has_a_red_border_and_no_layer_drops_out(page, sample, tmp_path):
    page.open(sample)
    boxes = page.texts(".box .type")
    constants = re.fullmatch(r"(\d+) layers; (\d+) constants shown only in the details", page.text("#status"))
    assert int(constants[1]) == len(boxes) + int(constants[2])

    xml = edited(tmp_path, 'from-layer="3" from-port="1" to-layer="6"', 'from-layer="6" from-port="3" to-layer="6"')
    xml = edited(tmp_path, 'shape="1,4,3"', 'shape="1,4,4"', xml)
    page.open(page_of(edited(tmp_path, '<edge from-layer="0"', '<edge from-layer="999"', xml), tmp_path))
    assert sorted(page.texts(".box .type")) == sorted([*boxes, "Const"])
    assert sorted(page.texts(".box.error .type")) == ["Const", "Gather", "If [+]"]
    assert page.text("#damage").startswith("4 errors")
    page.follow("smoother")
    assert is_red(colour(page, ".chosen .face", "stroke"))


def test_a_large_graph_fits_zooms_and_stays_readable(page, large):
    page.open(large)
    assert any(frame["in_view"] and frame["height"] >= 11 for frame in page.frames(".boundary .name"))
    assert {f"out{index}" for index in range(30)} <= set(page.texts("#panel a"))

    page.find("#zoom-fit").click()
    frames = page.frames(".face")
    assert len(frames) > 2100
    assert all(frame["in_view"] for frame in frames)
    assert not page.find("#zoom-out").is_enabled()

    page.search("Tanh_650")
    assert is_readable(page, ".chosen")
    page.find("#zoom-in").click()
    page.press("++-++++")
    assert page.text("#zoom-reset") == "300%"
    assert place(page)[1:] == near((0, 0))

    page.press(Keys.ESCAPE)
    page.follow("Tanh 691")
    page.find("#panel button").click()
    assert len(page.texts("#panel tr")) == 691


def test_the_wheel_zooms_around_the_pointer(page, sample):
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    page.open(sample)
    page.press(Keys.DOWN)
    (before,) = page.frames(".chosen .face")
    over_it = ScrollOrigin.from_element(page.find(".chosen .face"))
    page.actions().key_down(Keys.CONTROL).scroll_from_origin(over_it, 0, -100).key_up(Keys.CONTROL).perform()
    (after,) = page.frames(".chosen .face")
    assert after["height"] > 1.1 * before["height"]
    assert after["middle"] == pytest.approx(before["middle"], abs=2)


def test_it_works_by_keyboard_alone(page, sample):
    page.open(sample)
    page.press(Keys.DOWN)
    assert page.text(".chosen .name") == "x"
    page.press(Keys.DOWN, Keys.UP)
    assert page.text(".chosen .name") == "x"
    page.search("sign")
    page.press(Keys.TAB, Keys.TAB, Keys.TAB)  # past the two buttons that step through the hits
    page.press(Keys.ENTER, holding=Keys.SHIFT)
    assert page.texts("#path a") == ["sample", "sign (else)"]
    page.press(Keys.BACKSPACE, "f")
    assert page.text(".chosen .name") == "sign"
    assert all(frame["in_view"] for frame in page.frames(".face"))


def test_a_narrow_dark_window(page, sample):
    page.open(sample, width=500, theme="dark")
    assert page.driver.execute_script("return document.documentElement.scrollWidth") == 500
    assert page.find("#view").rect["width"] == page.find("#panel").rect["width"] == 500
    page.follow("encoder")
    assert is_readable(page, ".chosen")
    assert max(colour(page, "body", "background-color")) < 60 < 200 < min(colour(page, "#panel h2", "color"))
    page.find("#theme").click()
    assert colour(page, "body", "background-color") == [255, 255, 255]


def test_the_profile_leads_into_a_body(page, tmp_path, few_calls):
    page.open(page_of(RELEASED, tmp_path, "--input", "x[300,2,3],negate->True"))
    assert "smoother Loop, 300 iterations" in page.text(".profile tr")
    page.follow("smoother")
    assert re.fullmatch(r"[\d.]+ [µm]s · \d+%", page.text(".chosen .time"))
    page.press(Keys.ESCAPE)
    page.follow("sign (else)")
    assert "not run in the profiled call" in page.text("#status")
