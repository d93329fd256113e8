"""Money and other numbers as people read them."""

import math
from decimal import Decimal

from labelworth.text.display import printable


def amount(value: float) -> str:
    """Effort to about three digits, never in scientific notation."""
    places = 2 - math.floor(math.log10(abs(value))) if 0 < abs(value) < math.inf else 0
    return f"{value:,.{min(max(places, 0), 6)}f}"


def exact(number: float) -> str:
    """A number with all its digits, as someone would type it: `4`, `0.25`, `0.00001`."""
    return f"{Decimal(repr(float(number) + 0.0)).normalize():f}"


def figure(number: float) -> str:
    """A number to two decimals, or to two digits if it is smaller than that shows."""
    if 0 < abs(number) < 0.095:
        return f"{number:.2g}" if abs(number) >= 1e-4 else "<0.0001"
    return f"{number:,.2f}"


def money(value: float | Decimal, currency: str = "") -> str:
    """Money to the cent, or a small estimate to two digits. A sign goes before it, a code after."""
    whole = isinstance(value, Decimal) or round(value, 2) == round(value, 6)
    digits = f"{abs(value):,.2f}" if whole else figure(abs(float(value)))
    minus, currency = "-" if value < 0 and digits != "0.00" else "", printable(currency)
    return f"{minus}{digits} {currency}" if len(currency) > 1 else f"{minus}{currency}{digits}"


def score_with_range(
    measure: str, estimate: float, low: float | None, high: float, currency: str | None = None
) -> str:
    """An estimate and its interval: as a share, unless the measure is a utility or a count.

    With a `currency`, even an empty one, a utility is money. A share whose interval rules next to
    nothing out is only the model's belief, and is not shown.
    """
    spec = {"utility": ".3g", "r2": ".3f", "errors": ",.0f"}.get(measure, ".1%")
    if spec == ".1%" and high - (low or 0) > 0.95:
        return "not known"

    def shown(number: float) -> str:
        if measure == "utility" and currency is not None:
            return money(number, currency)
        return f"{number:{spec}}"

    ends = f"at most {shown(high)}" if low is None else f"{shown(low)} to {shown(high)}"
    return f"{shown(estimate)} ({ends})"
