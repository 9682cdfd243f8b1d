"""The named styles and discourse moves, and the directive that each name stands for.

The entries follow Tables 6 and 7 of the Graft paper. The names and wording are ours.
"""

import re
from functools import lru_cache

STYLES = {
    "haunting": "haunting and Gothic, full of dread, ruin and shadow",
    "elegiac": "solemn and elegiac, mourning what is lost",
    "nostalgic": "wistful and nostalgic, looking back on years gone by",
    "stoic": "stoic and rural, a farmer's calm as the seasons pass",
    "mystical": "mystical and reverent, like a prayer",
    "minimalist": "spare as a haiku, with few words and much silence",
    "tender": "tender and loving, as warm as a love sonnet",
    "serene": "serene, a still moment of sudden insight",
    "jubilant": "jubilant, a sweeping ode of celebration",
    "pastoral": "gladly pastoral, with sunshine, birds and brooks",
    "whimsical": "whimsical and playful, like nonsense verse",
    "surreal": "surreal and dreamlike, one image melting into the next",
}

MOVES = {
    "counterexample": "give a concrete case that cuts against the point",
    "hypothesis": "suppose a scenario that tests the claim",
    "summary": "sum up the above, adding nothing new",
    "transition": "acknowledge the point, then turn to another side",
    "analogy": "explain the point by a comparison from another field",
    "rebuttal": "dispute a hidden assumption, with a reason",
    "parallelism": "go on in three or more parallel clauses",
    "rhetorical question": "end on an unanswered question that deepens the point",
}


def find_name(text: str, inventory: dict[str, str]) -> str | None:
    """The inventory's name for `text`, ignoring case, spaces, hyphens and underscores."""
    wanted = _squeeze(text)
    return next((name for name in inventory if _squeeze(name) == wanted), None)


@lru_cache(1024)
def _squeeze(text: str) -> str:
    return re.sub(r"[\s_-]+", "", text).casefold()
