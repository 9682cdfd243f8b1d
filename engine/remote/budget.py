"""Token counts, their price, and the caps on what calls to an endpoint may spend."""

from dataclasses import dataclass, field
from uuid import uuid4

from ..common.errors import InputError


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.input + other.input, self.output + other.output)

    def __sub__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.input - other.input, self.output - other.output)


@dataclass(frozen=True)
class Budget:
    """Caps on an account's total spending. `prices` are per million input and output tokens.

    With no account named, it has one of its own, so the caps cover one run.
    """

    account: str = field(default_factory=lambda: uuid4().hex)
    max_tokens: int | None = None
    max_cost: float | None = None
    prices: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.max_cost is not None and not self.prices:
            raise InputError("A cap on the cost needs the model's prices. Give them too.")
        amounts = (self.max_tokens or 0, self.max_cost or 0, *(self.prices or ()))
        if not all(0 <= amount < float("inf") for amount in amounts):
            raise InputError("A cap or a price must be a number of 0 or more.")

    def cost(self, tokens: Tokens) -> float:
        prices = self.prices or (0, 0)
        return (tokens.input * prices[0] + tokens.output * prices[1]) / 1e6

    def allows(self, tokens: Tokens) -> bool:
        return (self.max_tokens is None or tokens.total <= self.max_tokens) and (
            self.max_cost is None or self.cost(tokens) <= self.max_cost
        )

    def describe(self, tokens: Tokens) -> str:
        cost = f", costing {self.cost(tokens):,.2f}" if self.prices else ""
        return f"{tokens.input:,} tokens in and {tokens.output:,} out{cost}"
