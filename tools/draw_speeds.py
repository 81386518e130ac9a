"""Draws docs/speed.svg from the table of speed-ups in docs/performance.md, so that each figure is written once."""

import html
import math
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
LEFT, DECADE, ROW, WIDTH = 330, 190, 24, 790


def speed_ups() -> list[tuple[str, float]]:
    section = (DOCS / "performance.md").read_text().partition("## Speed of the tool")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (.+?) \|.*\| ([\d.]+)x \|$", section, re.MULTILINE)
    return [(job.replace("`", ""), float(factor)) for job, factor in rows]


def position(factor: float) -> float:
    return round(LEFT + DECADE * math.log10(factor), 1)


def chart() -> str:
    rows = speed_ups()
    bottom = ROW * len(rows) + 8
    size = f'width="{WIDTH}" height="{bottom + ROW}"'
    parts = [f'<rect {size} fill="white"/>']
    for tick in 1, 10, 100:
        x = position(tick)
        parts.append(f'<path d="M{x} 4V{bottom}" stroke="#ccc"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle" fill="#666">{tick}x</text>')
    for index, (job, factor) in enumerate(rows):
        y, end = ROW * index + 20, position(factor)
        parts.append(f'<text x="{LEFT - 10}" y="{y}" text-anchor="end">{html.escape(job)}</text>')
        parts.append(f'<path d="M{LEFT} {y - 4}H{end}" stroke="#2b6cb0" stroke-width="14"/>')
        parts.append(f'<text x="{max(end, LEFT) + 6}" y="{y}">{factor:g}x</text>')
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font: 13px sans-serif">'
    return "\n".join([start, *parts, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(chart())
