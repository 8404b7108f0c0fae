// Averaging gradients. The first case has as many ranks as a launcher gave this program, or one.
#include "base/shipped.hpp"
#include "support/errors.hpp"
#include "support/rig.hpp"

#include <boost/test/data/test_case.hpp>
#include <fmt/format.h>

namespace bh::host::test {
namespace {

std::string own_collective() {
  return small_cell(tested_backend()).device == "cuda" ? "nccl" : "mpi";
}

auto has_collective() {
  return boost::unit_test::precondition([](auto) {
    const std::string why_unavailable = small_cell(tested_backend(), {"ranks=2"}).why_unavailable;
    boost::test_tools::assertion_result result(why_unavailable.empty());
    result.message() << why_unavailable;
    return result;
  });
}

/// Batch norm would take each rank's own statistics.
constexpr const char* without_batch_norm = R"(
  input: [3, 8, 8]
  classes: 4
  layers: [conv: {out: 8, kernel: 3, bias: true}, relu, conv: {out: 8, kernel: 3}, relu,
           dropout: {p: 0.25}, linear: {out: classes}])";

void compare_with_one_process(const Communicator& comm, const std::string& change) {
  const TempFolder folder;
  const Names both{"model=\"" + folder.write("m.yaml", without_batch_norm).string() + '"',
                   "deterministic=true", "augment=true", "optimizer.lr=0.05", change};
  const int images = 101 * comm.size();
  Names shared = both;
  shared.insert(shared.end(), {"collective=" + own_collective(), "bucket_mib=0.001"});
  Names whole = both;
  whole.push_back(fmt::format("batch={}", 8 * comm.size()));
  Rig rank(shared, images, comm);
  Rig alone(whole, images);
  const Values start = alone.parameters();
  const Epoch ranks_last = rank.train_briefly().back();
  const Epoch alone_last = alone.train_briefly().back();

  const double error = relative_error(rank.parameters(), alone.parameters());
  BOOST_TEST_MESSAGE(change << ": the weights differ by " << error);
  BOOST_TEST(error < 1e-6);
  BOOST_TEST(relative_error(alone.parameters(), start) > 0.1);
  BOOST_TEST(std::abs(ranks_last.train.loss / alone_last.train.loss - 1) < 1e-5);
  BOOST_TEST(ranks_last.train.accuracy.value() == alone_last.train.accuracy.value());
  BOOST_TEST(rank.trainer.reducer()->bucket_count() > 1U);
  BOOST_TEST(rank.trainer.replays() == alone.trainer.replays());
}

void overflow_on_the_last_rank(const Communicator& comm, const std::string& amp) {
  Rig rig({"amp=" + amp, "collective=" + own_collective()}, 203, comm);
  const Values start = rig.parameters();
  rig.set_scale(comm.rank() == comm.size() - 1 ? 0x1p24F : 256);
  rig.run_steps(1);
  BOOST_TEST(rig.executor.read_state().skipped == 1U);
  BOOST_TEST(rig.parameters() == start);

  rig.set_scale(256);
  rig.run_steps(2);
  const Values own = rig.parameters();
  Values largest = own;
  comm.combine(BH_MAX, largest);
  BOOST_TEST(own != start);
  BOOST_TEST(own == largest);
}

} // namespace

BOOST_AUTO_TEST_SUITE(ranks)

// One case, since a process can join a communicator only once.
BOOST_AUTO_TEST_CASE(they_train_as_one_process_would_and_skip_steps_together, *has_collective()) {
  const Communicator comm(small_cell(tested_backend(), {"ranks=2"}).plugins.at("collective"));
  for (const char* change : {"accumulate_steps=1", "accumulate_steps=3", "grad_reset=zero_flat"}) {
    compare_with_one_process(comm, change);
  }
  overflow_on_the_last_rank(comm, "O1");
  overflow_on_the_last_rank(comm, "O2");
}

// A bucket that is doubled before backward has written it, or after the update has read it, breaks
// the equality.
BOOST_DATA_TEST_CASE(doubled_gradients_at_half_the_rate_give_the_same_bits,
                     boost::unit_test::data::make({"O0", "O1", "O2"}) *
                         boost::unit_test::data::make({1, 2}),
                     amp, batches) {
  const auto trained = [&](Names sets) {
    sets.insert(sets.end(), {std::string("amp=") + amp, "loss_scale=128", "deterministic=true",
                             "model.width=24", fmt::format("accumulate_steps={}", batches)});
    Rig rig(sets);
    rig.run_steps(4);
    BOOST_TEST(rig.trainer.replays() == (rig.cell.device == "cuda"));
    return rig.parameters();
  };
  const auto file = program_path().parent_path() /
                    ("../tests/plugins/doubling_" + small_cell(tested_backend()).device + ".so");
  const Values plain = trained({});
  for (const bool late : {false, true}) {
    const std::string doubling =
        fmt::format("collective={{path: \"{}\", late: {}}}", file.string(), late);
    BOOST_TEST((trained({doubling, "optimizer.lr=0.05", "bucket_mib=0.002"}) == plain));
  }
  BOOST_TEST((trained({"optimizer.lr=0.05"}) != plain));
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
