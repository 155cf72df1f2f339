"""Tokens, and what they cost. An unknown price gives None, never 0."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from roboproctor.errors import BadInput
from roboproctor.llm.providers import Endpoint


class Usage(NamedTuple):
    """The tokens of one call."""

    input_tokens: int
    """All of them, whether or not they were read from a cache or written to one."""
    output_tokens: int
    """Reasoning included."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0


Price = Callable[[Usage], float]
"""US dollars for one call."""


def stated_price(given: str | Sequence[float]) -> Price:
    """Make a price from dollars per million tokens: input, output, and optionally cache reads and writes."""
    try:
        rates = [float(rate) for rate in (given.split(",") if isinstance(given, str) else given)]
    except ValueError:
        rates = []
    if len(rates) not in (2, 3, 4) or not all(0 <= rate < math.inf for rate in rates):
        raise BadInput(
            "--price must be INPUT,OUTPUT[,CACHED] in dollars per million tokens, such as 1.25,10."
        )
    fresh, output, read, written = [*rates, rates[0], rates[0]][:4]

    def price(used: Usage) -> float:
        plain = max(0, used.input_tokens - used.cached_tokens - used.cache_write_tokens)
        cache = used.cached_tokens * read + used.cache_write_tokens * written
        return (plain * fresh + cache + used.output_tokens * output) / 1e6

    return price


def listed_price(endpoint: Endpoint) -> Price | None:
    """Look up a model's price in the table that ships with genai-prices. None if it is not there."""
    import genai_prices

    def price(used: Usage) -> float:
        usage = genai_prices.Usage(
            input_tokens=max(used.input_tokens, used.cached_tokens + used.cache_write_tokens),
            output_tokens=used.output_tokens,
            cache_read_tokens=used.cached_tokens,
            cache_write_tokens=used.cache_write_tokens,
        )
        found = genai_prices.calc_price(usage, endpoint.model, provider_id=endpoint.provider.maker)
        return float(found.total_price)

    try:
        return price if price(Usage(1000, 1000)) else None
    except LookupError:
        return None


def no_price(model: str) -> BadInput:
    """Make the error for a budget that was asked of a model with no known price."""
    return BadInput(
        f"The price of {model} is not known, so a budget cannot be kept. "
        "Add --price INPUT,OUTPUT in dollars per million tokens."
    )
