"""Time plain kernels beside their peers, and users' variations of them beside the plain ones.

python3 variants.py --library libtilery_variants.so [--no-triton]
"""

from __future__ import annotations

import argparse
import ctypes
import math
import sys
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from cases import BF16, Case, cases
from compare import _contenders, _report, _tilery, measure
from torch import Tensor

N = 4096
HEADS = (4, 16, N, 128)
WINDOW = 2048
PLAIN = ("matmul_bf16_4096", "softmax_bf16_1024x131072", "attention_bf16_4x16x4096x128")


def _case(
    op: str, shapes: list[tuple[int, ...]], out: tuple[int, ...], exact: Callable[..., Tensor], flops: float
) -> Case:
    def inputs() -> list[Tensor]:
        return [torch.randn(shape, device="cuda").to(BF16) for shape in shapes]

    return Case(op, op, inputs, out, BF16, exact, exact, 6e-3, flops)


def _attention(op: str, bias: Callable[[Tensor], Tensor], share: float) -> Case:
    """`bias` maps each distance to what the score gains; `share` is the part of the scores that count."""

    def exact(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        position = torch.arange(N, device="cuda", dtype=torch.float64)
        mask = bias((position[:, None] - position).abs())
        heads = zip(*(x.flatten(0, 1).split(4) for x in (q, k, v)), strict=True)
        return torch.cat([F.scaled_dot_product_attention(x, y, z, attn_mask=mask) for x, y, z in heads]).view(HEADS)

    return _case(op, [HEADS] * 3, HEADS, exact, 4 * math.prod(HEADS) * N * share)


def _variants() -> list[tuple[str, Case]]:
    """Each with the plain operation that it varies."""
    square, flops = (N, N), 2 * N**3
    products = [
        _case("epilogue", [square, square, (N,), square], square, lambda a, b, c, r: (a @ b + c).relu() + r, flops),
        _case("swiglu", [square] * 3, square, lambda a, g, v: F.silu(a @ g) * (a @ v), 2 * flops),
        _case("scaled", [square, square, (N,)], square, lambda a, b, s: (a * s) @ b, flops),
        _case("scaled_b", [square, square, (N,)], square, lambda a, b, s: (a * s) @ b, flops),
        _case("row_maximum", [square] * 2, (N, N // 256), lambda a, b: (a @ b).view(N, -1, 256).amax(2), flops),
    ]
    attentions = [
        _attention("attention_window", lambda d: (d < WINDOW).double().log(), 1 - (1 - WINDOW / N) ** 2),
        _attention("attention_lazy", torch.zeros_like, 1),
        _attention("attention_distance", lambda d: -0.01 * math.log(2) * d, 1),
    ]
    return [("matmul", case) for case in products] + [("attention", case) for case in attentions]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--library", type=Path, required=True)
    parser.add_argument("--no-triton", action="store_true", help="skip Triton and its tuning time")
    args = parser.parse_args()
    torch.cuda.set_stream(torch.cuda.Stream())
    library = ctypes.CDLL(str(args.library.resolve()))

    print(f"{'plain kernel':38}{'unit':>8}{'tilery':>8}{'triton':>8}{'vendor':>8}{'vs best':>8}")
    rows = {}
    for case in cases():
        if case.name in PLAIN:
            rows[case.op] = measure(case, _contenders(case, library, not args.no_triton))
            _report(rows[case.op])
    print(f"{'variant':38}{'TFLOP/s':>8}{'vs plain':>10}")
    for plain, case in _variants():
        row = rows[case.op] = measure(case, {"tilery": _tilery(library, case.op)})
        rate = row["rate"].get("tilery", math.nan)
        print(
            f"{case.name:38}{rate:8.0f}{rate / rows[plain]['rate'].get('tilery', math.nan):10.2f}",
            *row["failed"].values(),
        )
    return 1 if any(row["failed"] for row in rows.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
