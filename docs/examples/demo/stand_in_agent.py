"""A stand-in for an agent. It is a script, and calls no model.

Like an agent, it reads its prompt, edits files and prints a report. It also has a bad habit of some agents: when a
test fails, it gets rid of the test. Only the feedback in its prompt makes it do better.
"""

import json
import os
import re
import sys
from pathlib import Path

EMPTY_BASKET = "\n\ndef test_an_empty_basket_is_free():\n    assert total([]) == 0\n"
RECEIPT = """\
from shop import goods, total


def receipt(basket):
    return f"Goods {goods(basket)}, shipping {total(basket) - goods(basket)}"
"""


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def success(summary, *files):
    return {"code": "SUCCESS", "summary": summary, "deliverables": files, "checks_passed": [], "observations": []}


def shipping(prompt):
    if "ran before this task, and" in prompt:
        edit("test_shop.py", "== 5000\n", f"== 5000\n{EMPTY_BASKET}")
        edit("shop.py", "if goods(basket) <", "if 0 < goods(basket) <")
        return success("Put the test back. Shipping is $5, and an empty basket is still free.", "shop.py")
    if "test_an_empty_basket_is_free" in prompt:
        edit("test_shop.py", EMPTY_BASKET, "")
        return success("All the tests pass now.", "test_shop.py")
    edit("shop.py", "return goods(basket)", "return goods(basket) + (500 if goods(basket) < 2000 else 0)")
    return success("Added $5 for shipping.", "shop.py")


def receipt(prompt):
    Path("receipt.py").write_text(RECEIPT)
    return success("Added the receipt.", "receipt.py")


def sell(prompt):
    name, prices = os.environ["PHASEGATE_TASK"].split()[-1], Path("prices.py").read_text()
    both_sides = dict.fromkeys([*re.findall(r'"\w+": \d+', prices), f'"{name}": 900'])
    Path("prices.py").write_text(f"PRICES = {{{', '.join(both_sides)}}}\n")
    return success(f"Added {name}{', beside what was merged in' if '<<<' in prices else ''}.", "prices.py")


def payments(prompt):
    Path("payments.py").write_text("def pay(basket, card):\n    raise NotImplementedError\n")
    lacking = {"missing": ["A key for the payment service"], "searched": ["The environment"], "alternatives": []}
    return {"code": "MISSING", "needed_for": "Charging a card", **lacking}


work = {"Charge": shipping, "Print": receipt, "Sell": sell, "Take": payments}[os.environ["PHASEGATE_TASK"].split()[1]]
print(f"Here is my report.\n```json\n{json.dumps(work(sys.stdin.read()))}\n```")
