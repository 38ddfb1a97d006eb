"""A stand-in for the planners and for the writer. It is a script, and calls no model.

The writer leaves the title off one page, and adds it only when its prompt says that it is missing.
"""

import json
import os
import sys
from pathlib import Path

PLAN = {"Ordering": ["Baskets", "Payment"], "After the sale": ["Delivery", "Returns"]}


def write(story, prompt):
    page = Path("handbook", f"{story.lower()}.md")
    page.parent.mkdir(exist_ok=True)
    forgets = story == "Returns" and "has no title" not in prompt
    page.write_text(("" if forgets else f"# {story}\n\n") + f"All about {story.lower()}.\n")
    return {"summary": f"Wrote the page on {story.lower()}.", "deliverables": [str(page)]}


def plan(key, items):
    return {"summary": f"Planned {len(items)} {key}.", "checks_passed": ["None overlaps another"], "data": {key: items}}


role, item = sys.argv[1], os.environ["PHASEGATE_ITEM"]
found = write(item, sys.stdin.read()) if role == "write" else plan(role, list(PLAN) if role == "epics" else PLAN[item])
print(json.dumps({"code": "SUCCESS", "deliverables": [], "checks_passed": [], "observations": []} | found))
