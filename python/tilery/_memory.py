"""The memory behind arrays, and the order of the work on it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _streams
from ._dtypes import DTYPES
from ._streams import Stream


class Memory:
    """A `Vector` or a `Tensor`. It belongs to one stream at a time, and the next stream waits for the last."""

    def __init__(self, elements: _core.Elements, made_on: Stream | None = None) -> None:
        self.elements = elements
        self.is_on_gpu = not elements.is_managed and elements.device != _streams.CPU
        # How often C++ has moved the elements.
        self.moves = 0
        self._made_on = made_on if self.is_on_gpu else None
        self._last_use: tuple[Stream, int] | None = None

    def __del__(self) -> None:
        # A Tensor may be freed in the order of the stream that made it.
        if self._made_on is not None and (pending := self.pending()):
            self._made_on.wait(pending)
        self.elements.release()

    def used_on(self, stream: Stream) -> None:
        self._last_use = None if stream._index == _streams.CPU else (stream, _streams.now())

    def pending(self) -> Stream | None:
        """The stream on which Tilery's work with it may not have finished."""
        use = self._last_use
        return None if use is None or _streams.has_finished(use[1]) else use[0]

    def layout(self) -> NDArray[Any]:
        """All the elements, row-major, as a NumPy array that keeps them alive. Reading it may not be safe."""
        dtype = DTYPES[self.elements.type]
        shape = self.elements.shape
        if math.prod(shape) == 0:
            return np.empty(shape, dtype)
        return np.asarray(self).view(dtype).reshape(shape)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        size = math.prod(self.elements.shape) * DTYPES[self.elements.type].itemsize
        return {"version": 3, "typestr": "|u1", "shape": (size,), "data": (self.elements.address, False)}
