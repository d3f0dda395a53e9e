"""The yardstick's operations on shapes that it leaves out: thin, deep, small, batched and ragged ones."""

from __future__ import annotations

import torch

from harness.case import BF16, F16, F32, FP8, Case
from yardstick.problems import Problems

# M, N and K. Each is timed with B as [K, N] and as [N, K].
PRODUCTS = (
    (1, 4096, 4096),
    (8, 14336, 4096),
    (32, 4096, 14336),
    (64, 8192, 8192),
    (128, 4096, 4096),
    (256, 11008, 4096),
    (512, 4096, 4096),
    (768, 768, 768),
    (1024, 1024, 16384),
    (2048, 768, 3072),
    (2048, 50257, 768),
    (3000, 2000, 1000),
    (8192, 8192, 128),
    (16384, 128, 4096),
    (65536, 256, 256),
    (256, 256, 65536),
)
BATCHES = ((512, 64, 64, 64), (128, 256, 256, 256), (64, 1024, 1024, 64), (32, 1024, 128, 1024))
HEADS = (
    (32, 16, 512, 64),
    (16, 16, 1000, 128),
    (1, 32, 2048, 128),
    (1, 8, 16384, 128),
    (4, 16, 2048, 96),
    (2, 8, 4096, 256),
)


def _name(*extents: int) -> str:
    return "x".join(map(str, extents))


def cases(small: bool) -> list[Case]:
    make = Problems(small, with_triton=False)

    def simple(op: str, dtype: torch.dtype, *shape: int) -> Case:
        """Of positive numbers, whose sums lose no digits."""
        name = f"{op}_{'f32' if dtype == F32 else 'bf16'}_{_name(*shape)}"
        return make.simple(name, op, dtype, shape, 1e-4 if dtype == F32 else 4e-3, lambda x: torch.randn(x).abs())

    return [
        *(simple("add", dtype, n) for dtype, n in ((BF16, 1 << 27), (F32, 1_000_003))),
        *(simple("transpose", *x) for x in ((BF16, 8192, 8192), (F32, 5001, 7003), (F32, 1 << 21, 24))),
        *(simple("sum", dtype, n) for dtype, n in ((BF16, 1 << 27), (F32, 1 << 22), (F32, 100_000))),
        *(simple("cumsum", F32, n) for n in (1 << 22, 100_000)),
        *(
            make.softmax(f"softmax_f32_{_name(*s)}", F32, *s)
            for s in ((1 << 20, 10), (8192, 1000), (32, 128256), (2048, 32768))
        ),
        *(
            make.matmul(f"matmul_bf16_{_name(*size)}{'_nt' * k_major}", BF16, *size, k_major=k_major)
            for size in PRODUCTS
            for k_major in (False, True)
        ),
        *(make.matmul(f"matmul_f16_{_name(batch, m, n, k)}", F16, m, n, k, (batch,)) for batch, m, n, k in BATCHES),
        make.matmul("matmul_tf32_2048", F32, 2048, 2048, 2048),
        *(
            make.matmul(f"matmul_fp8_{_name(*s)}_nt", FP8, *s, k_major=True)
            for s in ((4096, 4096, 4096), (128, 8192, 8192))
        ),
        *(
            make.attention(f"attention_bf16_{_name(*shape)}{'_causal' * causal}", BF16, shape, causal)
            for shape in HEADS
            for causal in (False, True)
        ),
    ]
