"""The figures of a run, as a Markdown table and as a chart."""

from dataclasses import dataclass
from html import escape


@dataclass
class Figure:
    work: str
    result: str
    goal: str = ""
    met: bool = True
    beside: str = ""
    ratio: str = ""
    bars: tuple = ()  # our rate, the peer's name and its rate


def rate(work, ours, peer, theirs, at_least=None, charted=False):
    figure = Figure(work, f"{ours:,.0f} a second", beside=f"{peer}: {theirs:,.0f}", ratio=f"{ours / theirs:.2f}×")
    if at_least:
        figure.goal, figure.met = f"at least {at_least:g}×", ours >= at_least * theirs
    if charted:
        figure.bars = (ours, peer, theirs)
    return figure


def slowdown(work, ours, peer, theirs, at_most):
    figure = rate(work, ours, peer, theirs)
    figure.ratio = f"{theirs / ours:.2f}× the time"
    figure.goal, figure.met = f"at most {at_most:g}×", theirs <= at_most * ours
    return figure


def markdown(figures, machine):
    rows = [("work", "mysql_cdc", "beside", "ratio", "goal"), ("---",) * 5]
    for figure in figures:
        goal = figure.goal and f"{figure.goal}: {'met' if figure.met else '**missed**'}"
        rows.append((figure.work, figure.result, figure.beside, figure.ratio, goal))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{machine}\n"


def _text(x, y, text, more=""):
    return f'<text x="{x:.0f}" y="{y}" {more}>{escape(text.replace("`", ""))}</text>'


def chart(figures):
    """A pair of bars for each charted figure, all on one scale that starts at zero."""
    charted = [figure for figure in figures if figure.bars]
    left, widest_bar, pair_height, top = 290, 330, 52, 44
    fastest = max((max(figure.bars[0], figure.bars[2]) for figure in charted), default=1)
    height = top + pair_height * len(charted)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {height}" font-family="sans-serif" font-size="13">',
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
