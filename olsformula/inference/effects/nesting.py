"""Factors whose levels have meaning only within those of others, as classes have within schools.

B is nested in A if the formula never has B without A, or if the data never have one level of B with two of A.
Two factors that would each be nested in the other are taken as crossed.
"""

from __future__ import annotations

from itertools import permutations
from typing import TypeAlias

from olsformula.inference.effects.cells import occupied_cells
from olsformula.inference.effects.grid import ReferenceGrid

Nests: TypeAlias = dict[str, list[str]]  # for each nested column, all those that it lies within


def find_nests(grid: ReferenceGrid) -> Nests:
    saved: Nests | None = grid.model.data.saved.get("nests")
    if saved is not None:
        return saved
    factors = _factor_columns(grid)
    within = _one_way(_by_formula(grid, factors))
    if _may_be_nested_in_data(grid, factors):
        within = _one_way(within | _by_data(grid, factors))
    for middle in factors:  # what lies within a nested factor lies within its nests too
        inside = [inner for inner in factors if (inner, middle) in within]
        within |= {(inner, outer) for inner in inside for outer in factors if (middle, outer) in within}
    within = _one_way(within)
    nests = {inner: [outer for outer in factors if (inner, outer) in within] for inner in factors}
    return {inner: outer for inner, outer in nests.items() if outer}


def _factor_columns(grid: ReferenceGrid) -> list[str]:
    """Those whose values are a factor's levels, one for one. The x of cut(x, 3) is not among them."""
    found = []
    for key, levels in grid.model.data.recipe.levels.items():
        columns = grid.inputs.get(key, [])
        if len(columns) == 1 and len(grid.typical[columns[0]]) == len(levels):
            found.append(columns[0])
    return list(dict.fromkeys(found))


def _one_way(pairs: set[tuple[str, str]]) -> set[tuple[str, str]]:
    return {(inner, outer) for inner, outer in pairs if (outer, inner) not in pairs}


def _by_formula(grid: ReferenceGrid, factors: list[str]) -> set[tuple[str, str]]:
    terms = grid.columns_of_terms()
    pairs = permutations([name for name in factors if any(name in term for term in terms)], 2)
    return {(inner, outer) for inner, outer in pairs if all(outer in term for term in terms if inner in term)}


def _may_be_nested_in_data(grid: ReferenceGrid, factors: list[str]) -> bool:
    """Between main effects, nesting shows as aliasing. That spares most fits a pass over the rows."""
    model, terms = grid.model, grid.columns_of_terms()
    if len(factors) < 2:
        return False
    return model.rank < model.design.width or any({name} not in terms for name in factors)


def _by_data(grid: ReferenceGrid, factors: list[str]) -> set[tuple[str, str]]:
    cells = occupied_cells(grid.model, {name: grid.typical[name] for name in factors})
    sizes = {name: len(cells.margin([name]).counts) for name in factors}
    candidates = [(inner, outer) for inner, outer in permutations(factors, 2) if sizes[inner] >= sizes[outer]]
    return {(inner, outer) for inner, outer in candidates if len(cells.margin([inner, outer]).counts) == sizes[inner]}
