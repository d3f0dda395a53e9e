"""Time Tilery's kernels beside Triton's and the vendor's: one process, the same tensors, in turn.

    python3 compare.py --library libtilery_bench.so [--only REGEX] [--no-triton] [--json FILE]

README.md beside this file gives the library's contract and the method.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import math
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from cases import Case, cases
from torch import Tensor

Runner = Callable[[list[Tensor], Tensor], Tensor]  # (inputs, scratch output) -> result

SAMPLES = 9
BURST_S = 0.004  # length of one sample
REST_S = 0.05  # before each sample, so that no contender inherits another's power throttling
ROTATED_BYTES = 256 << 20  # several times the L2 cache
DLPACK_CUDA = 2
DLPACK_CODES = {torch.float32: 2, torch.float16: 2, torch.bfloat16: 4, torch.float8_e4m3fn: 10}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def _dl_tensor(x: Tensor) -> DLTensor:
    extents = ctypes.c_int64 * x.dim()
    return DLTensor(
        x.data_ptr(), DLPACK_CUDA, 0, x.dim(), DLPACK_CODES[x.dtype], 8 * x.element_size(), 1,
        extents(*x.shape), extents(*x.stride()), 0,
    )  # fmt: skip


def _tilery(library: ctypes.CDLL, op: str) -> Runner:
    def run(inputs: list[Tensor], out: Tensor) -> Tensor:
        tensors = [_dl_tensor(x) for x in (*inputs, out)]
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        library.tilery_bench_run.restype = ctypes.c_char_p
        error = library.tilery_bench_run(op.encode(), (DLTensor * len(tensors))(*tensors), len(tensors), stream)
        if error:
            raise RuntimeError(error.decode())
        return out

    return run


def _contenders(case: Case, library: ctypes.CDLL | None, with_triton: bool) -> dict[str, Runner]:
    runners: dict[str, Runner] = {"vendor": lambda inputs, _: case.vendor(*inputs)}
    if with_triton:
        from triton_peers import OPS

        if case.op in OPS:
            runners["triton"] = lambda inputs, out: (OPS[case.op](*inputs, out), out)[1]
    if library:
        runners["tilery"] = _tilery(library, case.op)
    return runners


def _seconds(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(400_000)  # keeps the GPU busy while the host submits the graph
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3


def _captured(
    run: Runner, sets: list[tuple[list[Tensor], Tensor]], calls: int
) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
    """A graph of `calls` calls over the sets in rotation, and the result that it leaves for each set."""
    graph, results = torch.cuda.CUDAGraph(), {}
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        for i in range(calls):
            results[i % len(sets)] = run(*sets[i % len(sets)])
    return graph, list(results.values())


def _error(case: Case, graph: torch.cuda.CUDAGraph, inputs: list[Tensor], result: Tensor) -> float:
    """The error of the very graph that is timed, on inputs that it has never seen."""
    for old, new in zip(inputs, case.inputs(), strict=True):
        old.copy_(new)
    result.fill_(math.nan)
    graph.replay()
    exact = case.exact(*(x.double() for x in inputs))
    return float((result.double() - exact).norm() / exact.norm())


def measure(case: Case, runners: dict[str, Runner]) -> dict:
    def fresh() -> tuple[list[Tensor], Tensor]:
        return case.inputs(), torch.empty(case.out_shape, dtype=case.out_dtype, device="cuda")

    sets = [fresh()]
    moved = sum(x.nbytes for x in (*sets[0][0], sets[0][1]))
    sets += [fresh() for _ in range(ROTATED_BYTES // moved)]
    row: dict = {"case": case.name, "unit": "TFLOP/s" if case.flops else "GB/s", "rate": {}, "failed": {}}
    graphs = {}
    for name, run in runners.items():
        try:
            for inputs, out in sets:
                run(inputs, out)
            rounds = max(1, round(BURST_S / _seconds(_captured(run, sets, len(sets))[0])))
            graph, results = _captured(run, sets, rounds * len(sets))
            error = _error(case, graph, sets[0][0], results[0])
            if not error <= case.tolerance:
                raise RuntimeError(f"wrong: relative error {error:.2e}, allowed {case.tolerance:.1e}")
            graphs[name] = graph, rounds * len(sets), results
        except Exception as failure:  # noqa: BLE001 - one contender's failure must not cost the whole run
            row["failed"][name] = f"{type(failure).__name__}: {failure}"[-400:]
    times: dict[str, list[float]] = {name: [] for name in graphs}
    for _ in range(SAMPLES):
        for name, (graph, calls, _) in graphs.items():
            time.sleep(REST_S)
            times[name].append(_seconds(graph) / calls)
    work = case.flops / 1e12 or moved / 1e9
    row["rate"] = {name: work / statistics.median(samples) for name, samples in times.items()}
    return row


def _streaming_rate() -> float:
    """The memory ceiling. A negation, because a graph hands a plain copy to the slower copy engine."""
    n = 1 << 28
    case = Case(
        "negate", "negate", lambda: [torch.rand(n, device="cuda")], (n,), torch.float32, torch.neg, torch.neg, 0
    )
    return measure(case, _contenders(case, None, with_triton=False))["rate"]["vendor"]


def _report(row: dict) -> None:
    rate = row["rate"]
    cells = [f"{rate[name]:8.0f}" if name in rate else f"{'-':>8}" for name in ("tilery", "triton", "vendor")]
    peers = [value for name, value in rate.items() if name != "tilery"]
    if "tilery" in rate and peers:
        row["ratio"] = rate["tilery"] / max(peers)
    ratio = f"{row['ratio']:8.2f}" if "ratio" in row else f"{'-':>8}"
    print(f"{row['case']:38}{row['unit']:>8}{''.join(cells)}{ratio}", flush=True)
    for name, why in row["failed"].items():
        print(f"    {name} failed: {why}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--library", type=Path, help="exports tilery_bench_run; without it only the peers run")
    parser.add_argument("--only", default="", help="a regular expression on the cases' names")
    parser.add_argument("--no-triton", action="store_true", help="skip Triton and its tuning time")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()

    torch.backends.cuda.matmul.allow_tf32 = True
    torch.cuda.set_stream(torch.cuda.Stream())
    library = ctypes.CDLL(str(args.library.resolve())) if args.library else None
    result: dict = {"gpu": torch.cuda.get_device_name(), "streaming_gb_s": _streaming_rate(), "rows": []}
    print(f"{result['gpu']}; reading and writing 1 GiB once moves {result['streaming_gb_s']:.0f} GB/s")
    print(f"{'case':38}{'unit':>8}{'tilery':>8}{'triton':>8}{'vendor':>8}{'vs best':>8}")
    for case in cases():
        if re.search(args.only, case.name):
            result["rows"].append(measure(case, _contenders(case, library, not args.no_triton)))
            _report(result["rows"][-1])
            if args.json:
                args.json.write_text(json.dumps(result, indent=1) + "\n")
    ratios = [row["ratio"] for row in result["rows"] if "ratio" in row]
    if ratios:
        mean = statistics.geometric_mean(ratios)
        counted = f"{len(ratios)} of {len(result['rows'])} cases"
        print(f"against the best peer, {counted}: geometric mean {mean:.3f}, least {min(ratios):.3f}")
    return 1 if any(row["failed"] for row in result["rows"]) else 0


if __name__ == "__main__":
    sys.exit(main())
