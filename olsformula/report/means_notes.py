"""The sentences that emmeans prints around a table."""

from __future__ import annotations

from collections.abc import Sequence

from olsformula.inference.effects.families import Adjustment
from olsformula.inference.effects.means import Marginals


def cautions(marginals: Marginals) -> list[str]:
    """Those that stand above the table."""
    lines = []
    if marginals.nests:
        nests = [f"{inner} %in% {_product(outer)}" for inner, outer in marginals.nests.items()]
        lines += ["NOTE: A nesting structure was detected in the fitted model:", "    " + ", ".join(nests)]
    if marginals.is_in_interaction:
        lines.append("NOTE: Results may be misleading due to involvement in interactions")
    return lines


def _product(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"({'*'.join(names)})"


def of_estimates(marginals: Marginals) -> list[str]:
    covariance, lines = marginals.estimates.covariance, []
    if marginals.averaged_over:
        lines.append(f"Results are averaged over the levels of: {', '.join(marginals.averaged_over)} ")
    if marginals.stuck_on_scale:
        lines.append(f"Note: contrasts are still on the {marginals.stuck_on_scale} scale. Consider using")
        lines.append("      regrid() if you want contrasts of back-transformed estimates. ")
    if covariance.satterthwaite and not covariance.is_robust:
        lines.append("Degrees-of-freedom method: satterthwaite ")
    if marginals.scale and not marginals.wants_response:
        lines.append(f"Results are given on the {marginals.scale.name} (not the response) scale. ")
    if marginals.unknown_transformation and marginals.wants_response:
        lines.append(f'Unknown transformation "{marginals.unknown_transformation}": no transformation done ')
    return [*lines, *covariance.notes]


def of_intervals(marginals: Marginals, adjustments: Sequence[Adjustment]) -> list[str]:
    lines = [f"Confidence level used: {marginals.level} "]
    if adjustments:
        lines.append(f"Conf-level adjustment: {_described(adjustments, 'estimates')} ")
    if marginals.back_transform:
        lines.append(f"Intervals are back-transformed from the {marginals.back_transform.name} scale ")
    return lines


def of_tests(marginals: Marginals, adjustments: Sequence[Adjustment]) -> list[str]:
    lines = []
    if adjustments:
        lines.append(f"P value adjustment: {_described(adjustments, 'tests')} ")
    if scale := marginals.back_transform:
        lines.append(f"Tests are performed on the {(scale.of_contrasts() or scale).name} scale ")
    return lines


def of_letters(alpha: float) -> list[str]:
    return [
        f"significance level used: alpha = {alpha} ",
        "NOTE: If two or more means share the same grouping symbol,",
        "      then we cannot show them to be different.",
        "      But we also did not show them to be the same. ",
    ]


def _described(adjustments: Sequence[Adjustment], members: str) -> str:
    method, size = adjustments[0]
    if len(set(adjustments)) > 1:
        return f"{method} method for varying family sizes"
    if method == "tukey":
        return f"tukey method for comparing a family of {size} estimates"
    if method == "scheffe":
        return f"scheffe method with rank {size}"
    return f"{method} method for {size} {members}"
