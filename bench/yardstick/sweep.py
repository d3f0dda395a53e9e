"""Time softmax and layer norm over many widths, and matmul over many sizes, to find cliffs.

python3 sweep.py --library libtilery_bench.so [--only REGEX] [--no-triton] [--svg FILE]
"""

from __future__ import annotations

import argparse
import ctypes
import math
import re
import sys
from pathlib import Path

import torch
from cases import BF16, Case, _layernorm, _matmul, _softmax
from compare import _contenders, _report, measure

WIDTHS = (32, 100, 256, 781, 1024, 2049, 4096, 8191, 16384, 32000, 50257, 131072)
SIZES = (256, 512, 1000, 1024, 1536, 2048, 2500, 3072, 4096, 6144)
ELEMENTS = 1 << 26
COLOURS = {"tilery": "#d1495b", "triton": "#00798c", "vendor": "#8d96a3"}

Series = dict[int, dict]  # a row of `measure` for each width or size


def _sweeps() -> dict[str, dict[int, Case]]:
    return {
        "softmax": {n: _softmax(f"softmax_bf16_{n}", BF16, ELEMENTS // n, n) for n in WIDTHS},
        "layer norm": {n: _layernorm(f"layernorm_bf16_{n}", ELEMENTS // n, n) for n in WIDTHS},
        "matmul": {n: _matmul(f"matmul_bf16_{n}", BF16, n, n, n) for n in SIZES},
    }


def _panel(title: str, rows: Series, left: int) -> list[str]:
    """Rates against a logarithmic axis of sizes, in 260 x 200 units."""
    low, high = math.log(min(rows)), math.log(max(rows))
    top = max(rate for row in rows.values() for rate in row["rate"].values())
    parts = [
        f'<path d="M{left} 30v200h260" fill="none" stroke="black"/>',
        f'<text x="{left}" y="20">{title}: 0 to {top:.0f} {rows[min(rows)]["unit"]}</text>',
        f'<text x="{left}" y="246">{min(rows)}</text>',
        f'<text x="{left + 260}" y="246" text-anchor="end">{max(rows)}</text>',
    ]
    for i, (name, colour) in enumerate(COLOURS.items()):
        rates = {n: row["rate"][name] for n, row in rows.items() if name in row["rate"]}
        points = " ".join(
            f"{left + 260 * (math.log(n) - low) / (high - low):.0f},{230 - 200 * rate / top:.0f}"
            for n, rate in rates.items()
        )
        if points:
            parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
            parts.append(f'<text x="{left + 60 + 50 * i}" y="246" fill="{colour}">{name}</text>')
    return parts


def _chart(results: dict[str, Series]) -> str:
    size = f'width="{300 * len(results)}" height="260"'
    parts = [part for i, (title, rows) in enumerate(results.items()) for part in _panel(title, rows, 20 + 300 * i)]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--library", type=Path, required=True)
    parser.add_argument("--only", default="", help="a regular expression on the cases' names")
    parser.add_argument("--no-triton", action="store_true", help="skip Triton and its tuning time")
    parser.add_argument("--svg", type=Path, help="also draw the figures here")
    args = parser.parse_args()
    torch.cuda.set_stream(torch.cuda.Stream())
    library = ctypes.CDLL(str(args.library.resolve()))

    print(f"{'case':38}{'unit':>8}{'tilery':>8}{'triton':>8}{'vendor':>8}{'vs best':>8}")
    results: dict[str, Series] = {}
    for title, cases in _sweeps().items():
        for n, case in cases.items():
            if re.search(args.only, case.name):
                row = results.setdefault(title, {})[n] = measure(case, _contenders(case, library, not args.no_triton))
                _report(row)
    if args.svg:
        args.svg.write_text(_chart({title: rows for title, rows in results.items() if len(rows) > 1}))
    return int(any(row["failed"] for rows in results.values() for row in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
