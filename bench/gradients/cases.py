"""Derived gradients of plain kernels, beside PyTorch's."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from harness.case import BF16, F32, Case, Work, flops, normal
from harness.contenders import Call, Contender, compiled, peer, prepared, tilery, writing

Shape = tuple[int, ...]


def _case(
    name: str,
    forward: Callable[..., Tensor],
    shapes: Sequence[Shape],  # of the inputs, and then of the output
    gradients: Sequence[torch.dtype],
    variants: Sequence[tuple[int, ...]],
    others: Sequence[Contender] = (),
    dtype: torch.dtype = BF16,
    work: Work | None = None,
) -> Case:
    def pulled(*tensors: Tensor) -> object:
        return torch.func.vjp(forward, *tensors[:-1])[1](tensors[-1])

    own = [tilery(f"{name}_vjp", numbers, str(numbers)) for numbers in variants]
    return Case(
        name,
        lambda: [normal(*shape, dtype=dtype) for shape in shapes],
        list(zip(shapes[:-1], gradients, strict=True)),
        lambda *tensors: pulled(*(x.float() for x in tensors)),
        6e-3 if dtype == BF16 else 1e-5,
        [*own, peer("torch", pulled), compiled(pulled), *others],
        work,
    )


def _softmax_backward(x: Tensor, dy: Tensor) -> Call:
    y = x.softmax(-1)
    return lambda: torch.ops.aten._softmax_backward_data(dy, y, -1, x.dtype)


def _swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def _adding() -> list[Contender]:
    """A `vjp` adds to its results. These do only that, on both sides, as for a batch that comes in parts."""

    def add(gate: Tensor, up: Tensor, dy: Tensor, *totals: Tensor) -> None:
        for total, part in zip(totals, torch.func.vjp(_swiglu, gate, up)[1](dy), strict=True):
            total.add_(part)

    def prepare(inputs: list[Tensor], outputs: list[Tensor]) -> Call:
        return writing("", "", torch.compile(add, dynamic=False)).prepare(inputs, outputs)

    own = tilery("swiglu_vjp", (1024, 1), who="tilery, adding", is_aside=True)
    return [own, Contender("torch.compile, adding", "", prepare, is_aside=True)]


def _stencil(x: Tensor) -> Tensor:
    p, mid = F.pad(x, (1,) * 6), slice(1, -1)
    sides = slice(2, None), slice(None, -2)
    return 0.4 * x + 0.1 * sum(p[s, mid, mid] + p[mid, s, mid] + p[mid, mid, s] for s in sides)


def cases(small: bool) -> list[Case]:
    rows, width, side, n = (8, 256, 20, 256) if small else (16384, 4096, 512, 4096)
    matrix, flat, heads = (rows, width), (rows * width,), (2, 256, 64) if small else (64, 2048, 64)
    return [
        _case(
            "softmax", lambda x: x.softmax(-1), [matrix] * 2, [BF16], [(width,)],
            [prepared("torch backward", _softmax_backward)],
        ),
        _case(
            "rms_norm", lambda x, w: F.rms_norm(x, (width,), w, 1e-6), [matrix, (width,), matrix], [BF16, F32],
            [(width, 1), (width, 2), (width, 4)],
        ),
        _case("swiglu", _swiglu, [flat] * 3, [BF16] * 2, [(1024,), (2048,)], _adding()),
        _case("stencil", _stencil, [(side,) * 3] * 2, [F32], [(1, 8), (4, 8), (4, 16)], dtype=F32),
        _case(
            "matmul", torch.matmul, [(n, n)] * 3, [F32] * 2, [(128, 128), (128, 256), (256, 192)],
            [peer("cublas", lambda a, b, dy: (dy @ b.T, a.T @ dy))], work=flops(4 * n**3),
        ),
        _case(
            "attention", lambda q, k, v: F.scaled_dot_product_attention(q[None], k[None], v[None])[0], [heads] * 4,
            [F32] * 3, [(64,), (128,)], work=flops(10 * heads[0] * heads[1] ** 2 * 64),
        ),
    ]  # fmt: skip
