"""One module for each kind of model or method that is compared with live R.

A module has `random_case(seed)`, which gives a `Case`; `listed_difference(case, probe, found)`, which names the row
of docs/differences.md that explains a difference or refusal, or gives None; and `MODELS`, the size of a full run.
With `STEADY_ONLY = False`, R answers once, and is not asked again on nudged data to tell its rounding noise.
"""
