import triton
import triton.language as tl


@triton.jit
def add_one(x, size: tl.constexpr):
    addresses = x + tl.arange(0, size)
    tl.store(addresses, tl.load(addresses) + 1)
