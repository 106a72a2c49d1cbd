"""Expressions of the formula language, with the values that R gives them.

Each `*_cases.py` module is one subject. It has a list `CASES` of expressions or `Case`s, and may have its own
`frame()` and `R_SETUP` code. R's answers lie beside it, in `*_answers.jsonl`.
"""
