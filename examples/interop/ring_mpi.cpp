// The ring over plain MPI. Rows pass through host memory, so it suits any device, and the host waits at each step.

#include "ring.hpp"
#include "world.hpp"

namespace {

class MpiRing : public Ring {
 public:
  MpiRing() {
    rank = world_.rank;
    ranks = world_.ranks;
    const bool on_cpu = tl::Device::current().is_cpu();
    stream =
        tl::Stream::create(on_cpu ? tl::Device::cpu() : tl::Device::cuda(world_.rank_on_machine % tl::Device::count()));
  }

  void shift(tl::View<float, 1> edge, int to, tl::View<float, 1> halo, int from) override {
    std::vector<float> row = tl::to_host(edge, stream);
    MPI_Sendrecv_replace(row.data(), static_cast<int>(row.size()), MPI_FLOAT, to, 0, from, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    tl::copy(row, halo, stream);
  }

 private:
  World world_;
};

}  // namespace

std::unique_ptr<Ring> join_ring() { return std::make_unique<MpiRing>(); }
