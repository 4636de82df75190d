"""Finds circles in a graph, in linear time and without recursion."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)

_MOST_SHOWN = 8


def cycles(
    edges: Mapping[Vertex, Iterable[Vertex]], describe: Callable[[Vertex], str] = repr
) -> Iterator[tuple[Vertex, str]]:
    """Yields a vertex on each circle, at most once, with the way round in words."""
    visited: set[Vertex] = set()
    reported: set[Vertex] = set()
    for root in edges:
        if root in visited:
            continue
        visited.add(root)
        trail = [root]
        places = {root: 0}
        untried = [iter(edges[root])]
        while trail:
            vertex = next(untried[-1], None)
            if vertex is None:
                del places[trail.pop()]
                untried.pop()
            elif vertex not in visited:
                visited.add(vertex)
                places[vertex] = len(trail)
                trail.append(vertex)
                untried.append(iter(edges.get(vertex, ())))
            elif vertex in places and vertex not in reported:
                reported.add(vertex)
                start = places[vertex]
                words = [describe(step) for step in trail[start : start + _MOST_SHOWN]]
                if (hidden := len(trail) - start - _MOST_SHOWN) > 0:
                    words.append(f"{hidden:,} more")
                yield vertex, " -> ".join([*words, describe(vertex)])
