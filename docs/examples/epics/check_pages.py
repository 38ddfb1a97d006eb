"""The example's test: each page of the handbook begins with a title."""

import sys
from pathlib import Path

untitled = [page.name for page in Path("handbook").glob("*.md") if not page.read_text().startswith("# ")]
sys.exit(f"{', '.join(untitled)} has no title." if untitled else 0)
