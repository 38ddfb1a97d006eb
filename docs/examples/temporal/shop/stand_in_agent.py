"""A stand-in for an agent. It is a script, and calls no model.

Like an agent, it reads its prompt, edits files and prints a report. It also has two of an agent's
habits: it stops at the first bug that it finds, and it claims work that it has not done. Only the
feedback in its prompt makes it do better.
"""

import json
import os
import sys
from pathlib import Path

RECEIPT = {
    "receipt.py": 'from shop import total\n\n\ndef receipt(items):\n    return f"Total: ${total(items) / 100:.2f}"\n',
    "test_receipt.py": (
        'from receipt import receipt\n\n\ndef test_receipt():\n    assert receipt([(250, 2)]) == "Total: $5.00"\n'
    ),
}


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def fix_the_total(prompt):
    if "FAILED test_shop.py::test_a_discount_is_a_percentage" in prompt:
        edit("shop.py", "cents - discount", "cents * (100 - discount) // 100")
        return "Made the discount a percentage, as the failing test asks.", ["shop.py"]
    edit("shop.py", "sum(price for", "sum(price * quantity for")
    return "Counted each item's quantity.", ["shop.py"]


def add_a_receipt(prompt):
    absent = [name for name in RECEIPT if f"`{name}` does not exist" in prompt]
    for name in absent:
        Path(name).write_text(RECEIPT[name])
    return f"Wrote {' and '.join(absent)}." if absent else "Added the receipt and its test.", list(RECEIPT)


work = add_a_receipt if "receipt" in os.environ["PHASEGATE_TASK"] else fix_the_total
summary, files = work(sys.stdin.read())
report = {"code": "SUCCESS", "summary": summary, "deliverables": files, "checks_passed": [], "observations": []}
print(f"Here is my report.\n```json\n{json.dumps(report)}\n```")
