"""The tables as one SVG picture: a bar for each median, and a line over the range."""

from collections.abc import Iterator, Sequence
from html import escape

from .results import Table, number

COLUMNS = 2
PANEL_WIDTH, PANEL_HEIGHT, MARGIN = 440, 148, 16
LABEL_WIDTH, BAR_WIDTH, BAR_HEIGHT, BAR_PITCH = 160, 200, 16, 24
STYLE = """
svg { font: 13px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #fff } .note { fill: #59636e } .ours { fill: #2f6fde } .peer { fill: #b4bcc5 }
line { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  svg { fill: #e6edf3 } line { stroke: #e6edf3 }
  .page { fill: #0d1117 } .note { fill: #9198a1 } .ours { fill: #4c8dff } .peer { fill: #59636e }
}
"""


def draw_panel(table: Table) -> Iterator[str]:
    better = "more" if table.unit.endswith("/s") else "less"
    yield f'<text y="14" font-weight="600">{escape(table.title)}</text>'
    yield f'<text y="31" class="note">{escape(table.unit)}; {better} is better</text>'
    scale = BAR_WIDTH / max(max(samples) for samples in table.samples.values())
    for place, (contender, samples) in enumerate(table.samples.items()):
        median = table.median(contender)
        kind = "ours" if contender.startswith("pgbaton") else "peer"
        yield (
            f'<g transform="translate({LABEL_WIDTH} {50 + place * BAR_PITCH})">'
            f'<text x="-8" y="4" text-anchor="end">{escape(contender)}</text>'
            f'<rect class="{kind}" y="{-BAR_HEIGHT // 2}" height="{BAR_HEIGHT}"'
            f' width="{median * scale:.1f}"/>'
            f'<line x1="{min(samples) * scale:.1f}" x2="{max(samples) * scale:.1f}"/>'
            f'<text x="{max(samples) * scale + 6:.1f}" y="4">{number(median)}</text></g>'
        )


def draw(tables: Sequence[Table]) -> str:
    width = COLUMNS * PANEL_WIDTH + 2 * MARGIN
    height = -(-len(tables) // COLUMNS) * PANEL_HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}">',
        f"<style>{STYLE}</style>",
        '<rect class="page" width="100%" height="100%"/>',
    ]
    for place, table in enumerate(tables):
        row, column = divmod(place, COLUMNS)
        corner = f"{MARGIN + column * PANEL_WIDTH} {MARGIN + row * PANEL_HEIGHT}"
        parts += [f'<g transform="translate({corner})">', *draw_panel(table), "</g>"]
    return "\n".join([*parts, "</svg>", ""])
