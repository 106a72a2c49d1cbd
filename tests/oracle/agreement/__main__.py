"""Compare random models with live R: python -m tests.oracle.agreement [KIND ...] [--models N] [--seed FIRST]

Needs Rscript on the PATH or in $RSCRIPT, with the packages that answer.R and the kinds load. The exit status is 1 if
any difference is not listed in docs/differences.md.
"""

import argparse
import importlib
import pkgutil
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.oracle.agreement import kinds
from tests.oracle.agreement.outcomes import outcome
from tests.oracle.cases import ask_r, fitted

MODELS_PER_CALL_OF_R = 200


def kind_named(name):
    return importlib.import_module(f"{kinds.__name__}.{name}")


def fit_or_none(case):
    """None leaves the error to each question, which compares it with R's."""
    try:
        return fitted(case)
    except Exception:
        return None


def compare(name, seeds):
    kind = kind_named(name)
    cases = [kind.random_case(seed) for seed in seeds]
    reply = ask_r(cases, steady_only=getattr(kind, "STEADY_ONLY", True))
    results = []
    for case, answers in zip(cases, reply["answers"], strict=True):
        fit = fit_or_none(case)
        for probe, answer in zip(case.probes, answers, strict=True):
            verdict, detail = outcome(case, probe, answer, kind.listed_difference, fit)
            results.append((verdict, detail, f"{name}, {case.name}: {case.py}; {probe.py}"))
    return results


def run(pool, name, seeds):
    """Print each unlisted difference and then the tally, and give the number of unlisted differences."""
    shares = [seeds[start : start + MODELS_PER_CALL_OF_R] for start in range(0, len(seeds), MODELS_PER_CALL_OF_R)]
    tally, unlisted = Counter(), 0
    for results in pool.map(compare, [name] * len(shares), shares):
        for verdict, detail, where in results:
            tally[verdict] += 1
            if detail:
                unlisted += 1
                print(f"--- {verdict}, {where}\n{detail}", flush=True)
    print(f"=== {name}: {len(seeds)} models, {tally.total()} questions: {dict(tally)}", flush=True)
    return unlisted


def main():
    every_kind = [module.name for module in pkgutil.iter_modules(kinds.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=every_kind, help=", ".join(every_kind))
    parser.add_argument("--models", type=int, help="of each kind, in place of its full run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    unlisted = 0
    with ProcessPoolExecutor(options.workers) as pool:
        for name in options.kinds:
            models = options.models or kind_named(name).MODELS
            unlisted += run(pool, name, range(options.seed, options.seed + models))
    return 1 if unlisted else 0


if __name__ == "__main__":
    sys.exit(main())
