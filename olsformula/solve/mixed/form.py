"""The linear algebra that the criterion needs at one Psi. All is in the standard columns of `CrossProducts`.

M = Z'V^-1 Z, and M[a i, c l] is its entry for effect a at level i and effect c at level l. An array "over all effects"
numbers the effects of all factors one after another, in the order of the shapes. A list has an array for each factor.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from olsformula.arrays import Array


class Factorisation(Protocol):
    """V, factorised. The methods are called only where derivatives are wanted."""

    @property
    def log_determinant(self) -> float:
        """log |WV|, which is log |I + L'Z'WZ L|."""

    @property
    def gram(self) -> Array:
        """[X y]'V^-1 [X y]."""

    def scores(self) -> list[Array]:
        """Z_k'V^-1 [X y], as effects by columns by levels."""

    def traces(self) -> list[Array]:
        """The sum over levels i of M[a i, b i], as effects by effects."""

    def trace_products(self) -> Array:
        """T[a, b, c, d], the sum over levels i and l of M[a i, c l] M[b i, d l], over all effects.

        It is read only where a and b belong to one factor, and c and d belong to one factor.
        """

    def quadratic_products(self, vectors: Sequence[Array]) -> Array:
        """Q[a, b, c, d], the sum over n, i and l of v[a, n, i] M[b i, c l] v[d, n, l], read as T is.

        `vectors` are laid out as the scores are, with any number of columns n.
        """

    def conditional_variances(self) -> list[Array]:
        """The diagonal blocks of L (I + L'Z'WZ L)^-1 L', as effects by effects by levels."""


class Form(Protocol):
    @property
    def has_cheap_trace_products(self) -> bool:
        """If not, the search goes by average information, and asks for them only for Satterthwaite's df."""

    def at(self, roots: Sequence[Array]) -> Factorisation:
        """`roots` has a square L_k with Psi_k = L_k L_k'. It need not be triangular, and may be singular."""
