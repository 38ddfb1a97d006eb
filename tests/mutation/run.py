"""Mutation testing of the packages that decide. Fails if a mutant survives that survivors.txt does not account for.

python tests/mutation/run.py [--new] [--patience SECONDS] [PATTERN...]
"""

import argparse
import math
import os
import sys
from collections import Counter
from pathlib import Path

from mutants import files, mutants_of
from trials import Trials


def accounts():
    """The verdict on each survivor, by its place and change. A change of `*` stands for the whole function."""
    found, verdict, place = {}, None, None
    for line in Path(__file__).with_name("survivors.txt").read_text().splitlines():
        if line.startswith("["):
            verdict = line.strip("[]")
        elif line.startswith(" "):
            found[place, line.strip()] = verdict
        elif line and not line.startswith("#"):
            place = line.partition(":")[0]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="Only the mutants whose file and function contain one of these.")
    parser.add_argument("--new", action="store_true", help="Do not try the known survivors again.")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--patience", type=float, default=math.inf, help="List a mutant once it has lasted this long.")
    options, known, tally, tried = parser.parse_args(), accounts(), Counter(), []
    for mutant in (mutant for path in files() for mutant in mutants_of(path)):
        if options.patterns and not any(pattern in mutant.place for pattern in options.patterns):
            continue
        if mutant.is_wording or (mutant.place, "*") in known:
            tally[f"{known.get((mutant.place, '*'), 'wording')}, not tried"] += 1
        elif options.new and (verdict := known.get((mutant.place, mutant.change))):
            tally[f"{verdict}, not tried"] += 1
        else:
            tried.append(mutant)

    def tell(mutant):
        """A long run that is cut short has still said what it found."""
        if (mutant.place, mutant.change) not in known:
            print(f"{mutant.place}: {mutant.change}", file=sys.stderr, flush=True)

    alive, unknown = Trials(tried, options.jobs, tell, options.patience).survivors(), {}
    tally["killed"] = len(tried) - len(alive)
    for mutant in alive:
        verdict = known.get((mutant.place, mutant.change))
        tally[f"{verdict or 'NOT ACCOUNTED FOR'}, survived"] += 1
        if not verdict:
            unknown.setdefault(mutant.place, []).append(mutant.change)
    for place, changes in unknown.items():
        print(f"{place}:", *changes, sep="\n  ")
    print(f"{tally.total()} mutants:", *(f"{count:>6} {name}" for name, count in tally.most_common()), sep="\n")
    return bool(unknown)


if __name__ == "__main__":
    sys.exit(main())
