"""Draw the figures of `compare.py --json FILE` as a bar chart.

python3 chart.py FILE > yardstick.svg
"""

from __future__ import annotations

import argparse
import json
from html import escape
from pathlib import Path

COLOURS = {"tilery": "#d1495b", "triton": "#00798c", "vendor": "#8d96a3"}
LEFT, TOP, ROW, UNIT = 260, 48, 22, 160  # the best peer's bar is one UNIT long


def _bars(row: dict, top: int) -> list[str]:
    rates = row["rate"]
    best = max(rate for name, rate in rates.items() if name != "tilery")
    ratio = rates["tilery"] / best
    return [
        f'<text x="{LEFT - 8}" y="{top + 13}" text-anchor="end">{escape(row["case"])}</text>',
        *(
            f'<rect x="{LEFT}" y="{top + 6 * i}" width="{UNIT * rates[name] / best:.0f}" height="5" fill="{colour}"/>'
            for i, (name, colour) in enumerate(COLOURS.items())
            if name in rates
        ),
        f'<text x="{LEFT + UNIT * max(ratio, 1) + 6:.0f}" y="{top + 13}">{ratio:.2f}</text>',
    ]


def chart(result: dict) -> str:
    rows = [row for row in result["rows"] if "ratio" in row]
    width = LEFT + round(UNIT * max(1.5, *(row["ratio"] for row in rows))) + 50
    size = f'width="{width}" height="{TOP + ROW * len(rows) + 8}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">',
        f'<rect {size} fill="white"/>',
        f'<text x="{LEFT}" y="18">Speed against the best peer, on an {escape(result["gpu"])}</text>',
        *(
            f'<text x="{LEFT + 60 * i}" y="36" fill="{colour}">{name}</text>'
            for i, (name, colour) in enumerate(COLOURS.items())
        ),
        *(part for i, row in enumerate(rows) for part in _bars(row, TOP + ROW * i)),
        f'<path d="M{LEFT + UNIT} {TOP - 4}v{ROW * len(rows) + 4}" stroke="black" stroke-dasharray="2"/>',
        "</svg>",
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figures", type=Path)
    print(chart(json.loads(parser.parse_args().figures.read_text())))
