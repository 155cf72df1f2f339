"""What tokens cost. An unknown price gives None, never 0."""

import math
from collections.abc import Callable, Sequence

from roboproctor.critic.models.hosted import HostedModel
from roboproctor.critic.models.model import Model, Usage
from roboproctor.errors import BadInput

Price = Callable[[Usage], float]
"""US dollars for one call."""


def stated_price(given: str | Sequence[float]) -> Price:
    """From dollars per million tokens: input, output, and optionally cached input."""
    try:
        rates = [float(rate) for rate in (given.split(",") if isinstance(given, str) else given)]
    except ValueError:
        rates = []
    if len(rates) not in (2, 3) or not all(0 <= rate < math.inf for rate in rates):
        raise BadInput(
            "--price must be INPUT,OUTPUT[,CACHED] in dollars per million tokens, such as 1.25,10."
        )
    fresh, output, cached = [*rates, rates[0]][:3]
    return lambda used: (
        ((used.input_tokens - used.cached_tokens) * fresh + used.cached_tokens * cached) / 1e6
        + used.output_tokens * output / 1e6
    )


def listed_price(model: Model) -> Price | None:
    """From the table that ships with genai-prices."""
    if not isinstance(model, HostedModel):
        return None
    import genai_prices

    def price(used: Usage) -> float:
        usage = genai_prices.Usage(
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            cache_read_tokens=min(used.cached_tokens, used.input_tokens),
        )
        return float(
            genai_prices.calc_price(usage, model.short_name, provider_id=model.provider.maker).total_price
        )

    try:
        return price if price(Usage(1000, 1000)) else None
    except LookupError:
        return None
