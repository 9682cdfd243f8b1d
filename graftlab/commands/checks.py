"""Hands the scorers, which need torch, to the automatic checks, which may not import it."""

from functools import cache

from graftlab.annotation.checks.model_checks import ModelChecks


@cache
def load_checks() -> ModelChecks:
    from graftlab.engine.scorers import Scorers

    return ModelChecks(Scorers())
