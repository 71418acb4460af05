"""MQTT topic filters, compared level by level. A broker may send a message once for each filter that it matches."""

import re
from itertools import combinations, product

SHARED = re.compile(r"\$share/[^/]+/|\$queue/|\$exclusive/")  # prefixes that are no part of the topics that match
MOST_LEVELS = 8  # of a topic whose filters are listed: each level doubles them


def covers(wide: str, narrow: str) -> bool:
    """Whether a filter matches a topic, or all that another filter matches.

    >>> covers("t/#", "t/+/a"), covers("t/+", "t/#"), covers("#", "$SYS/load")
    (True, False, False)
    """
    levels = narrow.split("/")
    if narrow.startswith("$") and wide.startswith(("+", "#")):
        return False
    for at, level in enumerate(wide.split("/")):
        if level == "#":
            return True
        if at == len(levels) or levels[at] == "#" or level not in ("+", levels[at]):
            return False
    return len(levels) == at + 1


def matches(topic_filter: str, topic: str) -> bool:
    prefix = SHARED.match(topic_filter)
    return covers(topic_filter[prefix.end() :] if prefix else topic_filter, topic)


def subscriptions(filters: list[str], disjoint: bool) -> list[str]:
    """Filters that match all that these do, none within another. If `disjoint`, two that overlap become a wider one.

    >>> subscriptions(["t/#", "t/1", "a/+/x", "a/1/+"], disjoint=True)
    ['a/+/+', 't/#']
    """
    for one, other in combinations(filters, 2):
        wide = one if covers(one, other) else other if covers(other, one) else disjoint and _joined(one, other)
        if wide:
            return subscriptions([wide, *(each for each in filters if not covers(wide, each))], disjoint)
    return sorted(filters)


def filters_of(topic: str) -> list[str]:
    """Every filter that matches a topic."""
    choices = [(level, "+") for level in topic.split("/")]
    if len(choices) > MOST_LEVELS:
        return [topic]
    open_ended = [(*start, "#") for count in range(len(choices) + 1) for start in product(*choices[:count])]
    return ["/".join(levels) for levels in [*product(*choices), *open_ended]]


def _joined(one: str, other: str) -> str | None:
    """The narrowest filter over both, if some topic matches both."""
    if one.startswith("$") != other.startswith("$"):
        return None
    levels: list[str] = []
    for mine, theirs in zip([*one.split("/"), None], [*other.split("/"), None], strict=False):
        if "#" in (mine, theirs):
            return "/".join([*levels, "#"])
        if mine is None or theirs is None:
            return "/".join(levels) if mine == theirs else None
        if mine != theirs and "+" not in (mine, theirs):
            return None
        levels.append(mine if mine == theirs else "+")
    return None
