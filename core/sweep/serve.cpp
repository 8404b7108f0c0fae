// The worker's side of the protocol in messages.hpp.
#include "sweep/job.hpp"

#include <bench_host/channel.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <omp.h>
#include <sys/prctl.h>

#include <csignal>
#include <iostream>
#include <thread>

namespace bh::host {
namespace {

using Send = std::function<void(const WorkerMessage&)>;

class RemoteProgress : public Progress {
public:
  explicit RemoteProgress(Send send) : send_(std::move(send)) {}

  void update(const std::string& stage, double done, double total) override {
    send_(StageUpdate{stage, done, total});
  }

  void note(const std::string& text) override { send_(text); }

private:
  Send send_;
};

/// Verification makes and frees gigabytes of arrays. Kept for reuse, they are not paged in anew.
void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

/// Keeps standard output for the host alone. What plugins print goes to standard error.
Send claim_standard_output() {
  std::FILE* host = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return [host](const WorkerMessage& message) {
    fmt::print(host, "\n{}\n", write_json(message)); // Another rank may be within a line.
    std::fflush(host);
  };
}

/// Unless the user or the launcher has divided them already.
void share_cores(const Communicator& comm) {
  if (std::getenv("OMP_NUM_THREADS") == nullptr &&
      omp_get_num_procs() == sysconf(_SC_NPROCESSORS_ONLN)) {
    omp_set_num_threads(std::max(omp_get_num_procs() / comm.local_size(), 1));
  }
}

/// A launcher may show each rank only a GPU of its own.
std::int32_t device_of_rank(const Job& job, const Communicator& comm) {
  std::int32_t count = 0;
  call(load_table<bh_device_table>(job.cell.plugins.at("device")).count, &count);
  const std::int32_t wanted = job.gpus.size() > 1 ? job.gpus[comm.local_rank() % job.gpus.size()]
                                                  : job.device_index + comm.local_rank();
  return wanted % std::max(count, 1);
}

/// Only rank 0 reads the host's lines, and broadcasts each.
std::string next_line(const Communicator& comm) {
  std::string line;
  if (comm.rank() == 0) {
    std::getline(std::cin, line);
  }
  return comm.broadcast(line);
}

/// The other ranks may be waiting for this one, so it cannot leave the communicator. The host ends
/// them all.
[[noreturn]] void report_fault(const Send& send, std::int32_t rank, const Failure& failure,
                               const Reply* reply = nullptr) {
  if (rank > 0) {
    // If rank 0 has the same fault, its reply says more and should arrive first.
    std::this_thread::sleep_for(std::chrono::seconds(1));
    send(Failure{failure.status, fmt::format("rank {}: {}", rank, failure.reason)});
  } else {
    send(reply != nullptr ? WorkerMessage(*reply) : failure);
  }
  std::this_thread::sleep_for(std::chrono::seconds(30));
  _exit(1);
}

void serve_requests(const Communicator& comm, const Send& send) {
  auto job = read_message<Job>(next_line(comm));
  if (comm.size() != job.cell.settings.ranks) {
    throw Error(fmt::format("{} of {} ranks found each other. Do the launcher and the collective "
                            "use the same MPI?",
                            comm.size(), job.cell.settings.ranks));
  }
  job.device_index = device_of_rank(job, comm);
  share_cores(comm);
  const Send send_once = comm.rank() == 0 ? send : [](const WorkerMessage&) {};
  RemoteProgress progress(send_once);
  const auto worker = start_here(job, progress, &comm);
  for (Reply reply; !std::holds_alternative<Finished>(reply);) {
    reply = worker->ask(read_message<Request>(next_line(comm)));
    if (const auto* end = std::get_if<Finished>(&reply); end != nullptr && !end->result.ok()) {
      report_fault(send, comm.rank(), {end->result.status, end->result.reason}, &reply);
    }
    comm.wait_for_all();
    send_once(reply);
  }
}

} // namespace

void serve_job(Channel& channel) {
  keep_freed_memory();
  const Send send = [&](const WorkerMessage& message) { channel.send(write_json(message)); };
  RemoteProgress progress(send);
  const auto worker = start_here(read_message<Job>(channel.receive().value_or("")), progress);
  while (const auto request = channel.receive()) {
    const Reply reply = worker->ask(read_message<Request>(*request));
    send(reply);
    if (std::holds_alternative<Finished>(reply)) {
      return;
    }
  }
}

void serve_rank(const std::string& collective) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  keep_freed_memory();
  const Send send = claim_standard_output();
  std::optional<Communicator> comm;
  bh_error error{};
  if (const bh_status status =
          guard(&error, [&] { serve_requests(comm.emplace(collective), send); });
      status != BH_OK) {
    report_fault(send, comm ? comm->rank() : 0, failure_of(Error(error.text, status)));
  }
}

} // namespace bh::host
