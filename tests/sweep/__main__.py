"""Prints each fault of the chosen kinds of fit, situations and routes. By default it tries all."""

import argparse
import contextlib
import itertools
import re
import sys
import tempfile

from tests.sweep.faults import faults_of
from tests.sweep.fits import EVERY_KIND, ROUTES
from tests.sweep.situations import SITUATIONS

parser = argparse.ArgumentParser(prog="python -m tests.sweep", description=__doc__)
parser.add_argument("--kinds", nargs="+", choices=EVERY_KIND, default=EVERY_KIND)
parser.add_argument("--situations", nargs="+", choices=SITUATIONS, default=SITUATIONS)
parser.add_argument("--routes", nargs="*", choices=ROUTES, default=ROUTES, help="to compare with a fit in memory")
parser.add_argument("--methods", type=re.compile, default="", help="a regular expression for the start of their names")
parser.add_argument("--plain", action="store_true", help="call each method only with its plainest arguments")
asked = parser.parse_args()

routes = [ROUTES[name] for name in asked.routes]
count = 0
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    for situation, kind in itertools.product(asked.situations, asked.kinds):
        found = faults_of(
            EVERY_KIND[kind], SITUATIONS[situation], routes, thorough=not asked.plain, wanted=asked.methods.match
        )
        for fault in found:
            print(situation, kind, *fault, sep=" | ", flush=True)
            count += 1
print(f"{count} faults")
sys.exit(count > 0)
