"""What came of a run: a table of its tasks, what deserves a look, and the commands that merge it.

`build.py` works it out once, as the data of `model.py`. `text.py`, `markdown.py` and the template `report.html.jinja`
only draw it, so the terminal, the pages and a pull request cannot disagree.
"""
