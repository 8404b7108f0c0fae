#include "base/summary.hpp"
#include "measure/kernel_names.hpp"
#include "measure/tables.hpp"
#include "support/support.hpp"

#include <numeric>

namespace bh::host::test {

BOOST_AUTO_TEST_SUITE(profile)

BOOST_AUTO_TEST_CASE(kernel_names_lose_their_namespaces_and_parameters) {
  for (const auto& [name, expected] : std::map<std::string, std::string>{
           {"_ZN2bh4cuda8map_rowsINS0_12_GLOBAL__N_19NormaliseI6__halfEEEEvT_NS0_5SweepE",
            "map_rows<Normalise<__half>>"},
           {"_ZN2bh4cuda12_GLOBAL__N_111end_of_stepEPf", "end_of_step"},
           {"sm90_xmma_fprop_implicit_gemm", "sm90_xmma_fprop_implicit_gemm"},
           {"_Znot a name", "_Znot a name"}}) {
    BOOST_TEST(short_kernel_name(name) == expected);
  }
}

BOOST_AUTO_TEST_CASE(a_name_too_long_to_demangle_shows_its_leading_types) {
  std::string name =
      "_ZN7library6KernelINS_4conv11ConvolutionINS_4gemm5ShapeILi128ELi64EEENS1_8EpilogueI";
  for (int i = 0; i < 300; ++i) {
    name += "Li16E";
  }
  BOOST_TEST(short_kernel_name(name + "EEEEEEvv") == "Kernel<Convolution, Shape, Epilogue, ...>");
}

BOOST_AUTO_TEST_CASE(the_kernel_table_is_per_step_and_overlap_is_not_idle) {
  const auto at = [](const char* name, std::int32_t kind, std::int64_t begin, std::int64_t end) {
    return Activity{kind, name, begin * 1'000'000, end * 1'000'000};
  };
  const std::vector activities{at("a", BH_KERNEL, 10, 20), at("b", BH_KERNEL, 12, 15),
                               at("a", BH_KERNEL, 24, 26), at("CUDA memset", BH_FILL, 26, 27)};
  const std::vector<KernelRow> table = kernel_table(activities, activities, 2);
  BOOST_TEST(
      write_json(table[0]) ==
      R"({"name":"a","time_ms":6.0,"calls":1.0,"avg_ms":6.0,"min_ms":2.0,"max_ms":10.0,"share":0.6})");
  BOOST_TEST(write_json(table[1]) == R"({"name":"[idle]","time_ms":2.0,"share":0.2})");
  BOOST_TEST(table[3].name == "[CUDA memset]");
}

BOOST_AUTO_TEST_CASE(percentiles_go_by_nearest_rank) {
  std::vector<double> values(200);
  std::iota(values.rbegin(), values.rend(), 1);
  BOOST_TEST(percentile(values, 50) == 100);
  BOOST_TEST(percentile(values, 99) == 198);
  BOOST_TEST(percentile({3, 1, 2}, 99) == 3);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
