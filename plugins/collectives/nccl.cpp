// Averages gradients on the GPUs, on a stream of its own. The ranks find each other through MPI.
#include "collectives/mpi_communicator.hpp"
#include "common/cuda/side_stream.hpp"

#include <bench_host/collective.hpp>

#include <nccl.h>

#include <vector>

namespace bh::nccl {
namespace {

using mpi::Communicator;

void check(ncclResult_t status, const char* what) {
  if (status != ncclSuccess) {
    throw Error(std::string(what) + ": " + ncclGetErrorString(status));
  }
}

ncclDataType_t type_of(const bh_span& span) {
  return span.dtype == BH_F16 ? ncclFloat16 : span.dtype == BH_BF16 ? ncclBfloat16 : ncclFloat32;
}

/// NCCL would only say "invalid usage".
void require_own_gpu(int index) {
  using Id = std::array<char, sizeof(cudaUUID_t)>;
  const cudaUUID_t own = cuda::device_properties(index).uuid;
  std::vector<Id> all(Communicator::world.local_ranks);
  mpi::check(MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE,
                           Communicator::machine),
             "MPI_Allgather");
  std::ranges::sort(all);
  if (std::ranges::adjacent_find(all) != all.end()) {
    throw Unsupported("NCCL needs a GPU for each of the " + std::to_string(all.size()) +
                      " ranks on this machine");
  }
}

cuda::Handle<ncclComm_t, ncclCommDestroy> connect(int index) {
  cuda::check(cudaSetDevice(index), "selecting the GPU");
  require_own_gpu(index);
  ncclUniqueId id{};
  if (Communicator::world.rank == 0) {
    check(ncclGetUniqueId(&id), "ncclGetUniqueId");
  }
  Communicator::broadcast(std::as_writable_bytes(std::span(&id, 1)));
  ncclComm_t communicator = nullptr;
  check(ncclCommInitRank(&communicator, Communicator::world.ranks, id, Communicator::world.rank),
        "ncclCommInitRank");
  return cuda::Handle<ncclComm_t, ncclCommDestroy>(communicator);
}

class AllReducer {
public:
  AllReducer(const Device& device, const Options&) : communicator_(connect(device.raw().index)) {}

  static Properties describe() {
    int version = 0;
    check(ncclGetVersion(&version), "ncclGetVersion");
    Properties properties = Communicator::describe();
    properties["nccl"] = std::to_string(version / 10000) + "." +
                         std::to_string(version / 100 % 100) + "." + std::to_string(version % 100);
    return properties;
  }

  void average(const bh_span& bucket, std::span<const bh_stream> after) {
    check(ncclAllReduce(bucket.data, bucket.data, bucket.count, type_of(bucket), ncclAvg,
                        communicator_.get(), side_.after(after)),
          "ncclAllReduce");
  }

  void finish(bh_stream stream) { side_.join(stream); }

private:
  cuda::Handle<ncclComm_t, ncclCommDestroy> communicator_;
  cuda::SideStream side_;
};

} // namespace
} // namespace bh::nccl

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::collective_table<bh::mpi::Communicator, bh::nccl::AllReducer>>(
      {.name = "nccl",
       .version = BH_VERSION,
       .description = "Averages gradients over the ranks' GPUs with NCCL",
       .device = "cuda"});
}
