// The ranks of MPI_COMM_WORLD as a collective's communicator.
#pragma once

#include <bench_host/plugin.hpp>

#include <mpi.h>

#include <algorithm>
#include <array>
#include <thread>

namespace bh::mpi {

inline void check(int status, const char* what) {
  if (status != MPI_SUCCESS) {
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw Error(std::string(what) + ": " + text.data());
  }
}

/// In pieces, since MPI counts in an int.
template <class T> void reduce_in_place(std::span<T> values, MPI_Op op) {
  constexpr std::size_t piece = 1 << 28;
  for (std::size_t at = 0; at < values.size(); at += piece) {
    check(MPI_Allreduce(MPI_IN_PLACE, &values[at],
                        static_cast<int>(std::min(piece, values.size() - at)),
                        std::is_same_v<T, double> ? MPI_DOUBLE : MPI_FLOAT, op, MPI_COMM_WORLD),
          "MPI_Allreduce");
  }
}

struct Communicator {
  static inline bh_team world{};
  static inline MPI_Comm machine = MPI_COMM_NULL; ///< The ranks on this machine.

  static void join(bh_team& team) {
    int level = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level), "MPI_Init_thread");
    if (level < MPI_THREAD_SERIALIZED) {
      throw Unsupported("this MPI cannot be called from a second thread");
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &team.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &team.ranks);
    check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
          "MPI_Comm_split_type");
    MPI_Comm_rank(machine, &team.local_rank);
    MPI_Comm_size(machine, &team.local_ranks);
    world = team;
  }

  static void leave() { MPI_Finalize(); }

  /// Polls, since MPI_Bcast would busy-wait.
  static void broadcast(std::span<std::byte> bytes) {
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Ibcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, MPI_COMM_WORLD,
                     &request),
          "MPI_Ibcast");
    for (int done = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
      check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      if (done != 0) {
        return;
      }
    }
  }

  static void combine(std::int32_t how, std::span<double> values) {
    reduce_in_place(values, how == BH_MAX ? MPI_MAX : MPI_SUM);
  }

  static Properties describe() {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    return {{"mpi", std::string(text.data(), std::strcspn(text.data(), ",\n"))}};
  }
};

} // namespace bh::mpi
