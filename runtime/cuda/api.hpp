// The part of the CUDA driver's binary interface that Tilery uses, so that building needs no toolkit. Names follow
// cuda.h, and a test compares the two where it is installed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tilery::runtime::cuda {

/// CUDA 12.4 has everything below, conditional nodes and capture into them included.
inline constexpr int oldest_driver = 12040;

/// A context, stream, event, library, function, graph or node. Device addresses are pointers here too.
using Handle = void*;

enum class Result : int {
  success = 0,
  out_of_memory = 2,
  not_initialized = 3,
  no_device = 100,
  not_ready = 600,
  stream_capture_implicit = 906,
};

enum class DeviceAttribute : int {
  multiprocessor_count = 16,
  l2_cache_size = 38,
  compute_capability_major = 75,
  compute_capability_minor = 76,
  concurrent_managed_access = 89,
  can_use_host_pointer_for_registered_mem = 91,
  max_shared_memory_per_block_optin = 97,
  memory_pools_supported = 115,
};

enum class FunctionAttribute : int {
  local_size_bytes = 3,
  num_regs = 4,
  max_dynamic_shared_size_bytes = 8,
  non_portable_cluster_size_allowed = 14,
};

enum class PointerAttribute : int { memory_type = 2, is_managed = 8, device_ordinal = 9 };
enum class Limit : int { printf_fifo_size = 1 };
enum class JitOption : int { error_log_buffer = 5, error_log_buffer_size_bytes = 6 };
enum class CaptureMode : int { relaxed = 2 };
enum class CaptureStatus : int { none = 0, active = 1 };
enum class MemAdvice : int { set_read_mostly = 1, set_preferred_location = 3, set_accessed_by = 5 };

inline constexpr unsigned stream_default = 0;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned stream_set_capture_dependencies = 1;
inline constexpr unsigned event_disable_timing = 2;
inline constexpr unsigned memory_type_host = 1;
inline constexpr unsigned memory_type_device = 2;
inline constexpr unsigned mem_attach_global = 1;
inline constexpr unsigned memhostalloc_portable_and_devicemap = 3;
inline constexpr unsigned memhostregister_portable_and_devicemap = 3;
inline constexpr int mempool_attr_release_threshold = 4;
inline constexpr unsigned user_object_no_destructor_sync = 1;
inline constexpr unsigned graph_user_object_move = 1;
inline constexpr unsigned graph_cond_assign_default = 1;
inline constexpr int tensor_map_l2_promotion_128b = 2;

struct MemLocation {
  enum class Type : int { device = 1, host = 2 };
  Type type = Type::device;
  int id = 0;
};

struct MemPoolProps {
  int pinned_allocation = 1;
  int handle_types = 0;
  MemLocation location;
  std::array<std::uint64_t, 9> reserved{};
};

struct LaunchAttribute {
  enum class Id : int { ignore = 0, cluster_dimension = 4, programmatic_stream_serialization = 6 };
  Id id{};
  alignas(8) std::array<unsigned, 16> value{};
};

struct LaunchConfig {
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
  unsigned shared_bytes = 0;
  Handle stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

/// `CUgraphNodeParams` for a conditional node that loops.
struct WhileNodeParams {
  int conditional_node = 13;
  std::array<int, 3> reserved0{};
  std::uint64_t handle = 0;
  int while_type = 1;
  unsigned size = 1;
  Handle* bodies = nullptr;
  Handle context = nullptr;
  std::array<std::uint64_t, 26> reserved1{};
};

/// `CUgraphEdgeData`.
struct GraphEdge {
  /// Zero if the edge waits for its first node's end.
  std::uint8_t from_port = 0;
  std::array<std::uint8_t, 7> rest{};
};

struct alignas(64) TensorMap {
  std::array<std::uint64_t, 16> opaque;
};

// Each symbol's name carries its version, so a newer driver cannot change what it takes.
#define TILERY_DRIVER_FUNCTIONS(X)                                                                            \
  X(cuInit, unsigned)                                                                                         \
  X(cuDriverGetVersion, int*)                                                                                 \
  X(cuGetErrorName, Result, const char**)                                                                     \
  X(cuGetErrorString, Result, const char**)                                                                   \
  X(cuDeviceGetCount, int*)                                                                                   \
  X(cuDeviceGet, int*, int)                                                                                   \
  X(cuDeviceGetName, char*, int, int)                                                                         \
  X(cuDeviceGetAttribute, int*, DeviceAttribute, int)                                                         \
  X(cuDevicePrimaryCtxRetain, Handle*, int)                                                                   \
  X(cuCtxGetCurrent, Handle*)                                                                                 \
  X(cuCtxGetDevice, int*)                                                                                     \
  X(cuCtxPushCurrent_v2, Handle)                                                                              \
  X(cuCtxPopCurrent_v2, Handle*)                                                                              \
  X(cuCtxSynchronize, void)                                                                                   \
  X(cuCtxGetLimit, std::size_t*, Limit)                                                                       \
  X(cuCtxSetLimit, Limit, std::size_t)                                                                        \
  X(cuMemGetInfo_v2, std::size_t*, std::size_t*)                                                              \
  X(cuMemAlloc_v2, void**, std::size_t)                                                                       \
  X(cuMemAllocManaged, void**, std::size_t, unsigned)                                                         \
  X(cuMemFree_v2, void*)                                                                                      \
  X(cuMemHostAlloc, void**, std::size_t, unsigned)                                                            \
  X(cuMemFreeHost, void*)                                                                                     \
  X(cuMemHostRegister_v2, void*, std::size_t, unsigned)                                                       \
  X(cuMemHostUnregister, void*)                                                                               \
  X(cuMemPoolCreate, Handle*, const MemPoolProps*)                                                            \
  X(cuMemPoolSetAttribute, Handle, int, void*)                                                                \
  X(cuMemAllocFromPoolAsync, void**, std::size_t, Handle, Handle)                                             \
  X(cuMemFreeAsync, void*, Handle)                                                                            \
  X(cuMemPrefetchAsync_v2, const void*, std::size_t, MemLocation, unsigned, Handle)                           \
  X(cuMemAdvise_v2, const void*, std::size_t, MemAdvice, MemLocation)                                         \
  X(cuPointerGetAttributes, unsigned, const PointerAttribute*, void**, const void*)                           \
  X(cuMemcpyAsync, void*, const void*, std::size_t, Handle)                                                   \
  X(cuMemsetD8Async, void*, unsigned char, std::size_t, Handle)                                               \
  X(cuMemsetD16Async, void*, unsigned short, std::size_t, Handle)                                             \
  X(cuMemsetD32Async, void*, unsigned, std::size_t, Handle)                                                   \
  X(cuStreamCreate, Handle*, unsigned)                                                                        \
  X(cuStreamDestroy_v2, Handle)                                                                               \
  X(cuStreamGetCtx, Handle, Handle*)                                                                          \
  X(cuStreamSynchronize, Handle)                                                                              \
  X(cuStreamWaitEvent, Handle, Handle, unsigned)                                                              \
  X(cuEventCreate, Handle*, unsigned)                                                                         \
  X(cuEventDestroy_v2, Handle)                                                                                \
  X(cuEventRecord, Handle, Handle)                                                                            \
  X(cuEventQuery, Handle)                                                                                     \
  X(cuEventSynchronize, Handle)                                                                               \
  X(cuEventElapsedTime, float*, Handle, Handle)                                                               \
  X(cuLibraryLoadData, Handle*, const void*, JitOption*, void**, unsigned, int*, void**, unsigned)            \
  X(cuLibraryUnload, Handle)                                                                                  \
  X(cuLibraryGetKernel, Handle*, Handle, const char*)                                                         \
  X(cuKernelGetFunction, Handle*, Handle)                                                                     \
  X(cuFuncGetAttribute, int*, FunctionAttribute, Handle)                                                      \
  X(cuFuncSetAttribute, Handle, FunctionAttribute, int)                                                       \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, Handle, int, std::size_t)                              \
  X(cuOccupancyMaxActiveClusters, int*, Handle, const LaunchConfig*)                                          \
  X(cuOccupancyMaxPotentialClusterSize, int*, Handle, const LaunchConfig*)                                    \
  X(cuTensorMapEncodeTiled, TensorMap*, int, unsigned, void*, const std::uint64_t*, const std::uint64_t*,     \
    const std::uint32_t*, const std::uint32_t*, int, int, int, int)                                           \
  X(cuLaunchKernelEx, const LaunchConfig*, Handle, void**, void**)                                            \
  X(cuThreadExchangeStreamCaptureMode, CaptureMode*)                                                          \
  X(cuStreamIsCapturing, Handle, CaptureStatus*)                                                              \
  X(cuStreamBeginCapture_v2, Handle, CaptureMode)                                                             \
  X(cuStreamBeginCaptureToGraph, Handle, Handle, const Handle*, const void*, std::size_t, CaptureMode)        \
  X(cuStreamEndCapture, Handle, Handle*)                                                                      \
  X(cuStreamGetCaptureInfo_v3, Handle, CaptureStatus*, std::uint64_t*, Handle*, const Handle**, const void**, \
    std::size_t*)                                                                                             \
  X(cuStreamUpdateCaptureDependencies, Handle, Handle*, std::size_t, unsigned)                                \
  X(cuGraphAddNode, Handle*, Handle, const Handle*, std::size_t, WhileNodeParams*)                            \
  X(cuGraphAddChildGraphNode, Handle*, Handle, const Handle*, std::size_t, Handle)                            \
  X(cuGraphAddEmptyNode, Handle*, Handle, const Handle*, std::size_t)                                         \
  X(cuGraphAddDependencies_v2, Handle, const Handle*, const Handle*, const GraphEdge*, std::size_t)           \
  X(cuGraphGetEdges_v2, Handle, Handle*, Handle*, GraphEdge*, std::size_t*)                                   \
  X(cuGraphConditionalHandleCreate, std::uint64_t*, Handle, Handle, unsigned, unsigned)                       \
  X(cuGraphInstantiateWithFlags, Handle*, Handle, unsigned long long)                                         \
  X(cuGraphLaunch, Handle, Handle)                                                                            \
  X(cuGraphExecDestroy, Handle)                                                                               \
  X(cuGraphDestroy, Handle)                                                                                   \
  X(cuUserObjectCreate, Handle*, void*, void (*)(void*), unsigned, unsigned)                                  \
  X(cuUserObjectRelease, Handle, unsigned)                                                                    \
  X(cuGraphRetainUserObject, Handle, Handle, unsigned, unsigned)

}  // namespace tilery::runtime::cuda
