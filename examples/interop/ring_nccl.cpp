// The ring over NCCL, with one GPU for each rank. Its calls join the kernels on one stream, and the host never waits.

#include <cuda_runtime.h>
#include <nccl.h>

#include "ring.hpp"

#ifdef WITH_MPI
#include "world.hpp"
#else
/// One rank, which is its own neighbour on both sides.
struct World {
  static void broadcast(void* /*data*/, int /*bytes*/) {}

  int rank = 0;
  int ranks = 1;
  int rank_on_machine = 0;
};
#endif

namespace {

void require(ncclResult_t result) {
  if (result != ncclSuccess) throw std::runtime_error(std::string("NCCL: ") + ncclGetErrorString(result));
}

class NcclRing : public Ring {
 public:
  NcclRing() {
    rank = world_.rank;
    ranks = world_.ranks;
    stream = tl::Stream::create(tl::Device::cuda(world_.rank_on_machine));
    // NCCL takes its device from the CUDA runtime.
    if (cudaSetDevice(world_.rank_on_machine) != cudaSuccess) throw std::runtime_error("cudaSetDevice failed");
    ncclUniqueId id{};
    if (rank == 0) require(ncclGetUniqueId(&id));
    World::broadcast(&id, sizeof id);
    require(ncclCommInitRank(&communicator_, ranks, id, rank));
  }
  NcclRing(const NcclRing&) = delete;
  NcclRing& operator=(const NcclRing&) = delete;
  ~NcclRing() override { ncclCommDestroy(communicator_); }

  void shift(tl::View<float, 1> edge, int to, tl::View<float, 1> halo, int from) override {
    require(ncclGroupStart());
    require(ncclSend(edge.data(), edge.size(), ncclFloat, to, communicator_, stream.native()));
    require(ncclRecv(halo.data(), halo.size(), ncclFloat, from, communicator_, stream.native()));
    require(ncclGroupEnd());
  }

 private:
  World world_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::unique_ptr<Ring> join_ring() {
  if (tl::Device::count() > 0) return std::make_unique<NcclRing>();
  std::cout << "Skipped: there is no GPU.\n";
  std::exit(77);
}
