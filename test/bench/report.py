"""The figures of a run, as a Markdown table and as a chart."""

import statistics
from dataclasses import dataclass
from html import escape

_MOST_MEMORY = (128, 64)  # MiB


@dataclass
class Figure:
    work: str
    result: str
    beside: str = ""
    ratio: str = ""
    cpu: str = ""
    memory: float = 0  # MiB
    goal: str = ""
    bars: tuple = ()  # our rate, the peer's name and its rate


def goal(value, unit, at_least=None, at_most=None):
    """Says how `value` stands to a pair of bounds: the one that must be reached, and the one to aim for, if any."""
    if not (at_least or at_most):
        return ""
    must, *aims = at_least or at_most
    reached = [value >= bound if at_least else value <= bound for bound in (must, *aims)]
    verdict = "**missed**" if not reached[0] else "aim met" if aims and all(reached) else "met"
    aim = "".join(f" (aim {bound:g})" for bound in aims)
    return f"at {'least' if at_least else 'most'} {must:g}{unit}{aim}: {verdict}"


def duration(seconds):
    for unit, size in [("µs", 1e-6), ("ms", 1e-3)]:
        if seconds < 999 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def _spread(ratios, unit):
    middle = f"{statistics.median(ratios):,.2f}{unit}"
    return middle if len(ratios) == 1 else f"{middle} ({min(ratios):,.2f} to {max(ratios):,.2f})"


def alone(work, ours):
    """`ours`, and `theirs` below, are each a Rate."""
    return Figure(work, f"{ours.per_second:,.0f} a second", cpu=f"{duration(ours.cpu_each)} each", memory=ours.memory)


def rate(work, ours, peer, theirs, at_least=None, charted=False):
    figure, ratios = alone(work, ours), ours.speedups(theirs)
    figure.beside, figure.ratio = f"{peer}: {theirs.per_second:,.0f}", _spread(ratios, "×")
    figure.cpu += f", beside {duration(theirs.cpu_each)}" if theirs.cpu_each else ""
    figure.goal = goal(statistics.median(ratios), "×", at_least=at_least)
    if charted:
        figure.bars = (ours.per_second, peer, theirs.per_second)
    return figure


def slowdown(work, ours, peer, theirs, at_most=None):
    figure, ratios = rate(work, ours, peer, theirs), theirs.speedups(ours)
    figure.result, figure.beside = f"{duration(1 / ours.per_second)} each", f"{peer}: {duration(1 / theirs.per_second)}"
    figure.ratio, figure.goal = _spread(ratios, "× the time"), goal(statistics.median(ratios), "×", at_most=at_most)
    return figure


def once(work, result, timing, **more):
    """Of a step that ran once."""
    cpu = f"{duration(timing.cpu)} in {duration(timing.seconds)}"
    return Figure(work, result, cpu=cpu, memory=timing.memory, **more)


def lag(delays):
    """Describes delays that are in seconds. Also returns their p99 in milliseconds."""
    p99 = statistics.quantiles(delays, n=100, method="inclusive")[98]
    return (
        f"p99 {duration(p99)}, median {duration(statistics.median(delays))}, most {duration(max(delays))}",
        p99 * 1000,
    )


def row(figure):
    memory = f"{figure.memory:.0f} MiB" if figure.memory else ""
    cells = (figure.work, figure.result, figure.beside, figure.ratio, figure.cpu, memory, figure.goal)
    return f"| {' | '.join(cells)} |"


def markdown(figures, notes):
    rows = ["| work | mysql_cdc | beside | ratio | CPU | memory | goal |", "| --- " * 7 + "|", *map(row, figures)]
    if most := max((figure.memory for figure in figures), default=0):
        verdict = goal(most, " MiB", at_most=_MOST_MEMORY)
        rows.append(row(Figure("the worker's private memory, the most of these", "", memory=most, goal=verdict)))
    return "\n".join([*rows, "", *notes, ""])


def _text(x, y, text, more=""):
    return f'<text x="{x:.0f}" y="{y}" {more}>{escape(text.replace("`", ""))}</text>'


def chart(figures):
    """A pair of bars for each charted figure, all on one scale that starts at zero."""
    charted = [figure for figure in figures if figure.bars]
    left, widest_bar, pair_height, top = 350, 300, 52, 44
    fastest = max((max(figure.bars[0], figure.bars[2]) for figure in charted), default=1)
    height = top + pair_height * len(charted)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 {height}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(left, 24, "Thousands of rows a second (longer is faster)", 'font-weight="bold"'),
    ]
    for number, figure in enumerate(charted):
        ours, peer, theirs = figure.bars
        y = top + pair_height * number
        parts.append(_text(left - 10, y + 23, figure.work, 'text-anchor="end"'))
        for value, name, colour, offset in [(ours, "mysql_cdc", "#1f6fb2", 0), (theirs, peer, "#a8adb3", 20)]:
            width = widest_bar * value / fastest
            parts.append(f'<rect x="{left}" y="{y + offset}" width="{width:.1f}" height="18" fill="{colour}"/>')
            parts.append(_text(left + width + 6, y + offset + 14, f"{value / 1000:,.0f}  {name}"))
    return "\n".join([*parts, "</svg>\n"])
