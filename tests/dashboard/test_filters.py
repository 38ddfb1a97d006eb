"""The filters of the dashboard's list, in headless Chromium, on runs that the command line has tagged."""

import json

import phasegate

from support import cli, single


def test_the_list_is_filtered_by_machine_tag_and_waiting(visit, store, here):
    for name, manual in (("ask", True), ("work", False)):
        (here / f"{name}.json").write_text(json.dumps(single(manual=manual) | {"name": name}))
    cli("start", "work.json", "--id", "started", "--tag", 'customer=a&b="c"')
    cli("run", "ask.json", "--id", "asked", "--tag", 'customer=a&b="c"', "--tag", "plan=free")
    assert phasegate.Run.open(store, "asked").tags == {"customer": 'a&b="c"', "plan": "free"}
    assert "NAME=VALUE" in cli("start", "work.json", "--tag", "customer").stderr
    for number in range(21):
        phasegate.Run.start(phasegate.load_machine("work.json"), id=f"n{number}", store=store, tags={"plan": "a&b"})
    tab = visit("")

    def shown():
        with tab.expect_navigation():
            tab.get_by_role("button", name="Filter", exact=True).click()
        return sorted(tab.locator("a.name").all_inner_texts())

    tab.get_by_label("Tag").fill('customer=a&b="c"')
    assert shown() == ["asked", "started"]
    tab.get_by_label("Waits for a person").check()
    assert shown() == ["asked"]
    tab.get_by_label("Machine").fill("work")
    assert (shown(), tab.get_by_role("heading").inner_text()) == ([], "No run passes those filters")
    tab.get_by_label("Waits for a person").uncheck()
    assert shown() == ["started"]
    tab.get_by_label("Tag").first.fill("plan=a&b")
    assert len(shown()) == 20
    with tab.expect_navigation():
        tab.get_by_role("link", name="1 older").click()
    assert tab.locator("a.name").all_inner_texts() == ["n0"]
