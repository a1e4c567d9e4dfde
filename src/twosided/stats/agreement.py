"""How far two raters agree, and what a weighted sample of their verdicts is worth."""

from collections.abc import Collection


def kappa(both: float, first_only: float, second_only: float, neither: float) -> float | None:
    """Cohen's κ for two raters who say yes or no. Undefined where both only ever gave one and the same answer."""
    by_chance = (both + first_only) * (first_only + neither) + (both + second_only) * (second_only + neither)
    return 2 * (both * neither - first_only * second_only) / by_chance if by_chance else None


def kish_n(weights: Collection[float]) -> float:
    """How many equal observations a weighted sample is worth: all of them only if the weights are equal."""
    return sum(weights) ** 2 / sum(weight * weight for weight in weights)
