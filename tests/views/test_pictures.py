"""The diagram inside a page, as Chromium lays it out."""

import pytest
from attrs import evolve

from phasegate import load_machine
from phasegate.views.drawing.clusters import sketch
from phasegate.views.pictures import pictures
from phasegate.views.templating import environment

from support import ROOT, standard

MEASURE = """() => {
  const svg = [...document.querySelectorAll("svg")].find((each) => each.checkVisibility());
  const points = [...svg.querySelectorAll(".edge path")].flatMap((path) =>
    Array.from({ length: path.getTotalLength() / 2 }, (_, step) => path.getPointAtLength(step * 2)));
  const crosses = ({ x, y, width, height }) =>
    points.some((point) => point.x > x && point.x < x + width && point.y > y + 2 && point.y < y + height - 2);
  const texts = [...svg.querySelectorAll("text")];
  return {
    smallest: Math.min(...texts.map((text) => text.getAttribute("font-size") * text.getScreenCTM().a)),
    crossed: texts.filter((text) => crosses(text.getBBox())).map((text) => text.textContent),
    overflow: document.documentElement.scrollWidth - innerWidth,
  };
}"""


def measured(browser, machine, width):
    """With every arrow of the machine's own table taken."""
    pytest.importorskip("pygraphviz")
    drawn = sketch(machine)
    drawn = evolve(drawn, arrows=[evolve(arrow, taken=arrow.kind != "guard") for arrow in drawn.arrows])
    page = '<!doctype html><style>{% include "page.css" %}</style>'
    page += '{% import "sections.html.jinja" as sections %}{{ sections.path(pictures, []) }}'
    with browser.new_page(viewport={"width": width, "height": 900}) as tab:
        tab.set_content(environment().from_string(page).render(pictures=pictures(drawn)))
        return tab.evaluate(MEASURE)


@pytest.mark.parametrize("example", ["epics", "three-reviewers"])
def test_on_a_phone_no_text_is_tiny_or_crossed(browser, example):
    found = measured(browser, load_machine(ROOT / "docs/examples" / example / "phasegate.yaml"), 390)
    assert (found["smallest"] > 9.9, found["crossed"], found["overflow"]) == (True, [], 0)


def test_no_arrow_crosses_the_label_of_a_loop(browser):
    machine = standard(backlog={"verify": "true"}, TEST={"read_only": True}, DONE={"manual": True})
    assert not {"edited", "before", "approval"} & set(" ".join(measured(browser, machine, 1280)["crossed"]).split())
