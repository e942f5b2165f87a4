"""Fits the polynomials in src/backend/formulas/f32_*.h and prints their coefficients, highest power first.

Each minimizes the largest weighted error on a dense grid, by Lawson's reweighted least squares. Coefficients are
rounded to f32 one at a time from the constant up, and the rest are fitted again to make up for the rounding.
Needs NumPy.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = Callable[[Array], Array]

erf: Function = np.vectorize(math.erf)
erfc: Function = np.vectorize(math.erfc)


def minimax(basis: Array, target: Array) -> Array:
    """The combination of the basis's columns whose largest distance from the target is smallest."""
    emphasis = np.ones(len(target))
    for _ in range(200):
        root = np.sqrt(emphasis)
        solution: Array = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        emphasis = emphasis * (np.abs(basis @ solution - target) + 1e-18)
        emphasis /= emphasis.max()
    return solution


def fit(name: str, low: float, high: float, terms: int, argument: Function, target: Function, weight: Function) -> None:
    """Fits P so that weight(x) * (P(argument(x)) - target(x)), the function's relative error, is small."""
    x = (high + low) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(1000) + 0.5) / 1000)
    basis = np.vander(argument(x), terms, increasing=True) * weight(x)[:, None]
    left = target(x) * weight(x)
    coefficients = []
    for power in range(terms):
        coefficients.append(np.float32(minimax(basis[:, power:], left)[0]))
        left = left - basis[:, power] * float(coefficients[-1])
    print(f"{name}: error {np.abs(left).max() * 2**24:.3f} * 2^-24")
    print("   ", ", ".join(f"{c!s}f" for c in reversed(coefficients)))


def main() -> None:
    """Fits each polynomial."""
    half = math.log(2) / 2 + 1e-3
    fit("expm1", -half, half, 5, np.positive, lambda r: (np.expm1(r) - r) / r**2, lambda r: r**2 / np.abs(np.expm1(r)))
    fit(
        "log",
        math.sqrt(0.5) - 1,
        math.sqrt(2) - 1,
        9,
        np.positive,
        lambda f: (np.log1p(f) - f) / f**2,
        lambda f: f**2 / np.abs(np.log1p(f)),
    )
    fit("erf near 0", 1e-4, 1, 7, np.square, lambda x: erf(x) / x - 1, lambda x: x / erf(x))
    fit("erf far", 1, 4, 7, np.positive, lambda x: np.log(erfc(x)) / x, lambda x: x * erfc(x) / erf(x))
    eighth = math.pi / 4
    fit("sin", 1e-2, eighth, 3, np.square, lambda x: (np.sin(x) - x) / x**3, lambda x: x**3 / np.sin(x))
    fit("cos", 1e-2, eighth, 4, np.square, lambda x: (np.cos(x) - 1) / x**2, lambda x: x**2 / np.cos(x))

    def fraction(x: Array) -> Array:
        return 1 / (1 + x / 4)

    def scaled_tail(x: Array) -> Array:
        return erfc(x / math.sqrt(2)) / 2 * np.exp(x * x / 2) / fraction(x)

    fit("normal tail", 0, 14.5, 9, lambda x: fraction(x) - 0.5, scaled_tail, lambda x: 1 / scaled_tail(x))


if __name__ == "__main__":
    main()
