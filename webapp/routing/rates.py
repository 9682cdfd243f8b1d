"""How often one visitor may do each thing. docs/deployment.md states these limits."""

from typing import Any, NamedTuple

import limits
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from ...engine.common.errors import InputError


class Rate(NamedTuple):
    what: str
    a_minute: int


# A whole lab or classroom may share one address.
REQUESTS = Rate("requests", 30_000)
RATING_CALLS = Rate("calls on one link", 1_200)
JOINS = Rate("attempts to join", 300)
RUNS = Rate("runs", 240)
SAVES = Rate("saved items", 60)
WRONG_SECRETS = Rate("wrong secrets", 60)


class TooOftenError(InputError):
    def __init__(self, rate: Rate) -> None:
        super().__init__(f"The limit is {rate.a_minute:,} {rate.what} a minute. Wait a little.")


class Rates:
    def __init__(self) -> None:
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def spend(self, rate: Rate, who: str) -> None:
        if not self._limiter.hit(limits.RateLimitItemPerMinute(rate.a_minute), rate.what, who):
            raise TooOftenError(rate)

    def check(self, rate: Rate, who: str) -> None:
        """Refuse one who has spent it all, and count nothing."""
        if not self._limiter.test(limits.RateLimitItemPerMinute(rate.a_minute), rate.what, who):
            raise TooOftenError(rate)


def visitor_of(request: Any) -> str:
    """Behind a proxy that the server trusts, this is the address that the proxy saw."""
    return request.client.host if request.client else ""
