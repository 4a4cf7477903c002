"""A workflow's static picture."""

import base64
import itertools
import re
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.display.layering import Link, arranged
from jupyflow.display.picture import Picture

SVG = "{http://www.w3.org/2000/svg}"


def cards(flow):
    """Gives each box's place and texts, by its name."""
    found = {}
    for group in ElementTree.fromstring(Picture(flow.name, flow.graph).svg()).find(f"{SVG}g"):
        if group.tag == f"{SVG}g":
            texts = ["".join(text.itertext()) for text in group.iter(f"{SVG}text")]
            found[texts[0]] = [*map(int, re.findall(r"\d+", group.get("transform")))], texts[1:]
    return found


def pair(image, flat, sigma=1):
    return image


@jf.node(outputs=("mask", "level"))
def threshold(image):
    return image, 0


def source():
    yield 1


def test_boxes_show_names_settings_and_ports(uncached):
    raw = uncached.files("/home/me/plate/{well}.tif")
    raw.then(pair, flat=raw.then(threshold)["mask"], sigma=uncached.param("sigma", 2))
    raw.then(pair, flat=uncached.unwired).named("open")
    shown = {name: texts for name, (_, texts) in cards(uncached).items()}
    assert shown == {
        "files": ["…/{well}.tif"],
        "threshold": ["mask", "level"],
        "pair": ["sigma: 2", "image", "flat"],
        "open": ["needs flat", "image", "flat"],
    }


def test_streams_sweeps_and_sub_workflows_are_told_apart(uncached):
    words = ("streams", "sweep", "sub-workflows")
    inner = jf.Workflow("inner")
    inner.input("x").then(abs)
    numbers = uncached.values([1])
    additions = [
        lambda: uncached.add(source).collect(),
        lambda: numbers.then(pow, exp=jf.sweep(1, 2)),
        lambda: numbers.then(inner),
    ]
    for count, add in enumerate(additions, 1):
        add()
        assert [word for word in words if word in uncached._repr_html_()] == list(words[:count])
    assert Picture("", uncached.graph).svg().count("stroke-dasharray") == 1


def test_a_missing_function_is_marked(uncached, tmp_path):
    uncached.values([1]).then(pair, flat=2)
    file = uncached.save(tmp_path / "w.jflow")
    file.write_text(file.read_text().replace("def pair", "def other"))
    flow = jf.load(file)
    assert "missing" in cards(flow)["pair"][1] and "(missing)" in repr(flow)
    assert "does not define" in flow._repr_html_()


def test_positions_count_once_every_node_has_one(uncached):
    first = uncached.values([1])
    second = first.then(abs)
    uncached.graph.move({first.wire.node: (900, 40)})
    assert cards(uncached)["values"][0][1] < cards(uncached)["abs"][0][1]
    uncached.graph.move({second.wire.node: (-5e6, 30)})
    assert [place for place, _ in cards(uncached).values()] == [[196, 10], [0, 0]]


@settings(max_examples=25)
@given(st.text(st.characters() | st.sampled_from("<>&\"'\0\uffff\ud800$"), max_size=200))
def test_any_text_stays_text(text):
    flow = jf.Workflow(f"<script>{text}")
    flow.values([1]).then(pair, flat=f"<script>{text}").named(f"<script>{text}")
    html = flow._repr_html_()
    (image,) = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', html)
    tags = {element.tag for element in ElementTree.fromstring(base64.b64decode(image)).iter()}
    assert "<script" not in html and f"{SVG}script" not in tags and html.encode()


def test_an_empty_workflow_says_so(uncached):
    assert "0 nodes" in uncached._repr_html_()


@st.composite
def graphs(draw, tree=False):
    size = st.tuples(st.integers(40, 200), st.integers(20, 80))
    sizes = draw(st.lists(size, min_size=1, max_size=14))
    number = draw(st.permutations(range(len(sizes))))
    links, upwards = [], draw(st.booleans())
    for box in range(1, len(sizes)):
        for other in draw(st.sets(st.integers(0, box - 1), max_size=1 if tree else 3)):
            links.append(Link(*[number[other], number[box]][:: -1 if upwards else 1]))
    return sizes, links


@settings(max_examples=40)
@given(graphs())
def test_wires_lead_down_and_pass_between_boxes_that_never_overlap(graph):
    sizes, links = graph
    found = arranged(sizes, links)
    boxes = [(x, y, x + w, y + h) for (x, y), (w, h) in zip(found.corners, sizes, strict=True)]
    for a, b in itertools.combinations(boxes, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
    for link, route in zip(links, found.routes, strict=True):
        assert (route[0][1], route[-1][1]) == (boxes[link.source][3], boxes[link.target][1])
        for (x, y), (to_x, to_y) in itertools.pairwise(route):
            left, right = sorted((x, to_x))
            assert y <= to_y
            assert not any(
                left <= b[2] and b[0] <= right and y < b[3] and b[1] < to_y for b in boxes
            )


@settings(max_examples=40)
@given(graphs(tree=True))
def test_the_wires_of_a_tree_never_cross(graph):
    parts = [part for route in arranged(*graph).routes for part in itertools.pairwise(route)]
    for (a, b), (c, d) in itertools.combinations(parts, 2):
        assert (a[1], b[1]) != (c[1], d[1]) or (a[0] - c[0]) * (b[0] - d[0]) >= 0


def test_many_long_wires_take_room_in_proportion_to_the_nodes():
    count = 400
    links = [Link(box, to) for box in range(count) for to in {box + 1, count}]
    routes = arranged([(80, 26)] * (count + 1), links).routes
    assert sum(len(route or ()) for route in routes) < 30 * count
