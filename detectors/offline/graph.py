"""A run as a graph: a node for each similarity state, an edge for each move between two."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from msgspec import Struct

from detectors.findings import CONTEXT_BUDGET, Finding
from detectors.judge import StepView
from detectors.primitives.tool_names import safe_name

_LONGEST_LABEL = 60
# Mermaid's default `maxTextSize` and `maxEdges`. It draws nothing of a larger diagram.
_MOST_CHARACTERS = 50_000
_MOST_EDGES = 500
_REST = "rest"
# Matches characters that could end a Mermaid label, or start Markdown, HTML, an icon or a formula
# inside one.
_UNSAFE = re.compile(r"[^\w ,./=?-]|(?<![^\W_])_|_(?![^\W_])")


class Node(Struct, frozen=True):
    id: str
    label: str  # This is the agent's own text, so escape it before showing it.
    turns: tuple[int, ...]
    looping: bool


class Edge(Struct, frozen=True):
    source: str
    target: str
    count: int
    looping: bool


class Graph(Struct, frozen=True):
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]


def state_graph(steps: Sequence[StepView], findings: Sequence[Finding]) -> Graph:
    """Builds the graph of a run. All turns with no calls share one node."""
    in_loop = {
        turn for finding in findings if finding.detector != CONTEXT_BUDGET for turn in finding.turns
    }
    blamed = looping_calls(steps, findings)
    visits: dict[str, list[StepView]] = {}
    for step in steps:
        visits.setdefault(step.state or step.action, []).append(step)
    nodes = tuple(
        Node(
            id=f"s{number}",
            label=_label(alike, blamed),
            turns=tuple(step.turn for step in alike),
            looping=any(step.turn in in_loop for step in alike),
        )
        for number, alike in enumerate(visits.values())
    )
    node_at = {turn: node.id for node in nodes for turn in node.turns}
    moves: Counter[tuple[str, str]] = Counter()
    looping = set()
    for before, after in pairwise(step.turn for step in steps):
        move = node_at[before], node_at[after]
        moves[move] += 1
        if before in in_loop and after in in_loop:
            looping.add(move)
    return _graph(nodes, moves, looping)


def looping_calls(steps: Sequence[StepView], findings: Sequence[Finding]) -> dict[int, int]:
    """For each turn of a loop, the index of the call that its most severe finding is about."""
    by_turn, blamed = {step.turn: step for step in steps}, {}
    for finding in sorted(findings, key=lambda finding: finding.level):
        loop = [by_turn[turn] for turn in finding.turns if turn in by_turn]
        made = Counter((call.name, call.arguments) for step in loop for call in step.calls)
        for step in loop:
            times = {
                number: made[call.name, call.arguments]
                for number, call in enumerate(step.calls)
                if safe_name(call.name) == finding.tool
            }
            if times:
                blamed[step.turn] = max(times, key=times.__getitem__)
    return blamed


def _label(alike: Sequence[StepView], blamed: Mapping[int, int]) -> str:
    """The looping call comes first, because a long label is cut."""
    step = next((step for step in alike if step.turn in blamed), alike[0])
    first = blamed.get(step.turn, 0)
    calls = (*step.calls[first:], *step.calls[:first])
    written = "; ".join(f"{call.name} {call.arguments[:200]}" for call in calls)
    text = " ".join((written or ", ".join(step.tools) or "reply").split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."


def mermaid(graph: Graph, title: str = "") -> str:
    """A graph that is too large for Mermaid keeps its loops and its latest states."""
    shown, kept = graph, len(graph.nodes)
    while kept and (len(shown.edges) > _MOST_EDGES or len(_text(shown, title)) > _MOST_CHARACTERS):
        kept = kept * 3 // 4
        shown = _merged(graph, kept)
    return _text(shown, title)


def _merged(graph: Graph, kept: int) -> Graph:
    """Keeps that many nodes, and merges the others into one."""
    ranked = sorted(graph.nodes, key=lambda n: (n.looping, len(n.turns), n.turns[-1]), reverse=True)
    others = {node.id: node for node in ranked[kept:]}
    turns = tuple(turn for node in others.values() for turn in node.turns)
    rest = Node(_REST, f"{len(others)} other states", turns, looping=False)
    moves: Counter[tuple[str, str]] = Counter()
    looping = set()
    for edge in graph.edges:
        source, target = (_REST if end in others else end for end in (edge.source, edge.target))
        moves[source, target] += edge.count
        if edge.looping:
            looping.add((source, target))
    return _graph((rest, *(node for node in graph.nodes if node.id not in others)), moves, looping)


def _graph(
    nodes: tuple[Node, ...], moves: Counter[tuple[str, str]], looping: set[tuple[str, str]]
) -> Graph:
    return Graph(nodes, tuple(Edge(*move, count, move in looping) for move, count in moves.items()))


def _text(graph: Graph, title: str) -> str:
    lines = ["flowchart TD"]
    if title:
        lines.append(f"    %% {_escaped(title)}")
    for node in graph.nodes:
        visits = f" ({len(node.turns)} visits)" if len(node.turns) > 1 else ""
        lines.append(f'    {node.id}["{_escaped(node.label)}{visits}"]')
    for edge in graph.edges:
        count = f"|{edge.count}|" if edge.count > 1 else ""
        lines.append(f"    {edge.source} {'==>' if edge.looping else '-->'}{count} {edge.target}")
    if nodes := [node.id for node in graph.nodes if node.looping]:
        lines.append("    classDef loop fill:#fee2e2,stroke:#dc2626,stroke-width:2px,color:#450a0a")
        lines.append(f"    class {','.join(nodes)} loop")
    if edges := [str(number) for number, edge in enumerate(graph.edges) if edge.looping]:
        lines.append(f"    linkStyle {','.join(edges)} stroke:#dc2626")
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"#{ord(found[0])};" if found[0].isprintable() else " ", text)
