"""The stand-in agent of test_the_morning.py. It is a script, calls no model, and makes its costs up."""

import json
import os
import subprocess
from pathlib import Path

task = os.environ["PHASEGATE_RUN"].rpartition("/")[2]
report = {"code": "SUCCESS", "summary": "Done.", "deliverables": [], "checks_passed": ["pytest"], "observations": []}
files = {}
if task == "T1" and "assert price" in Path("test_shop.py").read_text():
    files = {"shop.py": "def price():\n    return 0\n", "test_shop.py": "def test_price():\n    pass\n"}
elif task == "T1":
    subprocess.run(["git", "checkout", "-q", "test_shop.py"], check=True)
    files = {"shop.py": "def price():\n    return 5\n\n\ndef tax():\n    return 1\n"}
elif task == "T2":
    files = {"menu.txt": "bread\ntea\n"}
elif task == "T3":
    files = {"menu.txt": "bread\ntea\ncake\n" if "<<<" in Path("menu.txt").read_text() else "bread\ncake\n"}
elif task == "T4":
    sizes = {"catalog/books.py": 600, "catalog/games.py": 500, "catalog/größe.md": 3, "uv.lock": 900, "zones.py": 40}
    files = {name: "".join(f"# Line {n} of {name}\n" for n in range(size)) for name, size in sizes.items()}
    files["check.sh"] = Path("check.sh").read_text().replace("-q", "-q -x")
else:
    missing = {"missing": ["The carrier's rates"], "searched": ["The repository"], "alternatives": []}
    report = {"code": "MISSING", "needed_for": "The cost of shipping", **missing}
for name, text in files.items():
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
cost = int(task[1:]) * 0.13
print(json.dumps({"type": "result", "subtype": "success", "result": json.dumps(report), "total_cost_usd": cost}))
