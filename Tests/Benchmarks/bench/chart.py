"""A bar chart of the lines that have a peer and a target."""

from html import escape
from statistics import median

from .results import rounded

WIDTH, MARGIN, LABELS, LONGEST_BAR, STEP = 640, 16, 76, 470, 18
PEERS = {"nginx", "HAProxy"}


def svg(lines):
    parts, top = [], MARGIN
    for line in lines:
        if line.must is None or not PEERS & set(line.against):
            continue
        parts.append(text(MARGIN, top, f"{line.work} ({line.unit}; less is better)", ' font-weight="bold"'))
        medians = {name: median(values) for name, values in line.series.items()}
        for name, value in medians.items():
            top += STEP
            left, length = MARGIN + LABELS, max(0, round(LONGEST_BAR * value / max(medians.values())))
            colour = "#9aa4ae" if name in PEERS else "#b3372b"
            parts += [
                text(MARGIN, top, name),
                f'<rect x="{left}" y="{top + 2}" width="{length}" height="{STEP - 5}" fill="{colour}"/>',
                text(left + length + 6, top, rounded(value)),
            ]
        top += STEP + 12
    size = f'width="{WIDTH}" height="{top + 4}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" role="img">'
    title = "<title>What Sealwick costs when it verifies requests, beside proxies that verify nothing</title>"
    return "\n".join([start, title, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def text(left, top, words, style=""):
    return f'<text x="{left}" y="{top + 13}"{style}>{escape(words)}</text>'
