"""When a blind study's shape shows whose its codes are, so that results by code unblind it."""

from collections.abc import Collection, Container

from ...records import Design


def why_codes_tell(design: Design, seeds: Collection[int], logged: Container[str]) -> str:
    """Empty where they do not. `seeds` has each system's, and `logged` the kinds of event."""
    signs = {
        "the baseline is in every pair": design == "baseline" and len(seeds) > 2,
        "its systems differ in their number of seeds": len(set(seeds)) > 1,
        "a system that was added has a later code": "added_systems" in logged,
    }
    if not (reasons := [sign for sign, shows in signs.items() if shows]):
        return ""
    return (
        f"Even codes would unblind this study, since {' and '.join(reasons)}. So its ratings "
        "name no system until it is unblinded."
    )
