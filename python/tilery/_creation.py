"""Making arrays, with NumPy's signatures. A `device` says where the pages start; every device can reach them."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core, _foreign, _streams
from ._array import Array, allocate
from ._dtypes import DTYPES

Shape = SupportsIndex | Sequence[SupportsIndex]
Order = Literal["C", "F"]
AnyOrder = Literal["C", "F", "A", "K"] | None


def _placed(result: Array, device: object) -> Array:
    if device is not None:
        result.prefetch(device)
    return result


def _order_like(prototype: object, order: AnyOrder) -> Order:
    if order == "C" or order == "F":
        return order
    if order not in ("A", "K", None):
        raise ValueError(f'the order is {order!r}; name "C", "F", "A" or "K"')
    layout = prototype._layout if isinstance(prototype, Array) else prototype
    return "F" if isinstance(layout, np.ndarray) and layout.flags.fnc else "C"


def zeros(shape: Shape, dtype: DTypeLike | None = float, order: Order = "C", *, device: object = None) -> Array:
    extents: Any = tuple(shape) if np.iterable(shape) else (shape,)
    return _placed(allocate(extents, np.dtype(dtype), order), device)


def empty(shape: Shape, dtype: DTypeLike | None = float, order: Order = "C", *, device: object = None) -> Array:
    return zeros(shape, dtype, order, device=device)


def ones(shape: Shape, dtype: DTypeLike | None = None, order: Order = "C", *, device: object = None) -> Array:
    return full(shape, 1, np.dtype(dtype), order, device=device)


def full(
    shape: Shape, fill_value: ArrayLike, dtype: DTypeLike | None = None, order: Order = "C", *, device: object = None
) -> Array:
    result = zeros(shape, np.asarray(fill_value).dtype if dtype is None else dtype, order)
    np.copyto(result._layout, fill_value, casting="unsafe")
    return _placed(result, device)


def full_like(
    a: object,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: AnyOrder = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: object = None,
) -> Array:
    result = zeros_like(a, dtype, order, subok, shape)
    np.copyto(result._layout, fill_value, casting="unsafe")
    return _placed(result, device)


def zeros_like(
    a: object,
    dtype: DTypeLike | None = None,
    order: AnyOrder = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: object = None,
) -> Array:
    prototype = _describe(a)
    if prototype is None:
        prototype = np.asarray(a)
    return zeros(
        prototype.shape if shape is None else shape,
        prototype.dtype if dtype is None else dtype,
        _order_like(a, order),
        device=device,
    )


empty_like = zeros_like


def ones_like(
    a: object,
    dtype: DTypeLike | None = None,
    order: AnyOrder = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: object = None,
) -> Array:
    return full_like(a, 1, dtype, order, subok, shape, device=device)


def _describe(a: object) -> Any:
    """For an array that NumPy may be unable to read, a stand-in with its shape and dtype. None for anything else."""
    if isinstance(a, Array):
        return a
    foreign = None if isinstance(a, np.ndarray) else _foreign.see(a, lambda device: _streams.borrowed(0, device))
    return foreign and np.broadcast_to(np.empty((), DTYPES[foreign.elements.type]), foreign.elements.shape)


def array(
    object: Any,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: AnyOrder = "K",
    subok: bool = False,
    ndmin: int = 0,
    device: object = None,
) -> Array:
    """Takes the GPU arrays of other libraries too. Only one of Tilery's own can be taken without a copy."""
    layout = _order_like(object, order)
    is_own = isinstance(object, Array)
    if (
        is_own
        and not copy
        and not object._memory.is_on_gpu
        and (dtype is None or object.dtype == np.dtype(dtype))
        and (order not in ("C", "F") or object._layout.flags[layout])
    ):
        result = object
    elif copy is False:
        raise ValueError("the array must be copied to be in managed memory with that dtype and order; pass copy=None")
    elif (source := _describe(object)) is not None:
        result = allocate(source.shape, source.dtype, layout)
        _core.copy(object, result)
        # The source may be pinned memory, which its owner is free to change once this returns.
        if not is_own and (pending := result._memory.pending()):
            pending.synchronize()
        if dtype is not None and result.dtype != np.dtype(dtype):
            result = array(np.asarray(result), dtype, order=layout)
    else:
        values = np.asarray(object, dtype)
        result = full(values.shape, values, values.dtype.newbyteorder("="), layout)
    if result.ndim < ndmin:
        result = result.reshape((1,) * (ndmin - result.ndim) + result.shape)
    return _placed(result, device)


def asarray(
    a: Any, dtype: DTypeLike | None = None, order: AnyOrder = None, *, device: object = None, copy: bool | None = None
) -> Array:
    return array(a, dtype, copy=copy, order=order, device=device)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: object = None,
) -> Array:
    first, last = (0, start) if stop is None else (start, stop)
    return array(np.arange(first, last, step, dtype=dtype), device=device)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: object = None,
) -> Any:
    values, step = np.linspace(np.asarray(start), np.asarray(stop), num, endpoint, retstep=True, dtype=dtype, axis=axis)
    return (array(values, device=device), step) if retstep else array(values, device=device)


def eye(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float, order: Order = "C", *, device: object = None
) -> Array:
    return array(np.eye(N, M, k, dtype, order), device=device)
