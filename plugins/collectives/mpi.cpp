// Averages gradients in host memory. MPI moves data only inside its calls, so a thread makes them
// while backward goes on.
#include "collectives/mpi_communicator.hpp"

#include <bench_host/collective.hpp>
#include <bench_host/numeric.hpp>

#include <condition_variable>
#include <deque>
#include <future>
#include <utility>

namespace bh::mpi {
namespace {

/// Divides first, so that a sum of finite values stays finite.
template <class T> void average_in_place(std::span<T> values) {
  const auto ranks = static_cast<T>(Communicator::world.ranks);
  std::ranges::for_each(values, [=](T& value) { value /= ranks; });
  reduce_in_place(values, MPI_SUM);
}

class AllReducer {
public:
  AllReducer(const Device&, const Options&) {}

  static Properties describe() { return Communicator::describe(); }

  void average(const bh_span& bucket, std::span<const bh_stream> /*after*/) {
    const std::scoped_lock lock(mutex_);
    started_.push_back(queue_.emplace_back([this, bucket] { reduce(bucket); }).get_future());
    wake_.notify_one();
  }

  void finish(bh_stream /*stream*/) {
    std::ranges::for_each(std::exchange(started_, {}), &std::shared_future<void>::get);
  }

private:
  void serve(const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_); wake_.wait(lock, stop, [&] { return !queue_.empty(); });
         lock.lock()) {
      std::packaged_task<void()> task = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      task();
    }
  }

  /// MPI has no half types, so those travel as fp32.
  void reduce(const bh_span& bucket) {
    with_type(bucket.dtype, [&]<class T>(T) {
      const std::span values(static_cast<T*>(bucket.data), bucket.count);
      if constexpr (std::is_floating_point_v<T>) {
        average_in_place(values);
      } else {
        wide_.resize(values.size());
        std::ranges::transform(values, wide_.begin(), convert<float, T>);
        average_in_place(std::span(wide_));
        std::ranges::transform(wide_, values.begin(), convert<T, float>);
      }
    });
  }

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::packaged_task<void()>> queue_;
  std::vector<std::shared_future<void>> started_;
  std::vector<float> wide_;
  std::jthread thread_{std::bind_front(&AllReducer::serve, this)};
};

} // namespace
} // namespace bh::mpi

const bh_plugin* bh_plugin_entry() {
  return bh::describe_plugin<bh::collective_table<bh::mpi::Communicator, bh::mpi::AllReducer>>(
      {.name = "mpi",
       .version = BH_VERSION,
       .description = "Averages gradients over the ranks with MPI",
       .device = "cpu"});
}
