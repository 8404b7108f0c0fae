// An oracle's checker/1, against plain loops on the host.
#include "support/rig.hpp"

#include <bench_host/random.hpp>

#include <boost/test/data/test_case.hpp>

#include <numeric>

namespace bh::host::test {
namespace {

using Doubles = std::vector<double>;

auto all_dtypes() {
  return boost::unit_test::data::make({BH_F32, BH_F16, BH_BF16, BH_F64, BH_I32, BH_U8});
}

/// Dense, with padded channels, NCHW, and with a gap after every axis.
std::vector<bh_layout> layouts_of(const Shape& s) {
  const std::int64_t row = (2 * s.c + 1) * s.w + 3;
  return {channels_last(s),
          channels_last({s.n, round_up(s.c + 1, 8), s.h, s.w}),
          {{s.c * s.h * s.w, s.h * s.w, s.w, 1}, s.elements()},
          {{row * s.h + 5, 2, row, 2 * s.c + 1}, (row * s.h + 5) * s.n}};
}

/// Whole numbers below 100, which every type holds.
Doubles whole_numbers(std::uint64_t key, const Shape& shape) {
  Doubles values(shape.elements());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<double>(random_bits(key, i) % 100);
  }
  return values;
}

/// A tensor on the device. Its padding holds 7s.
class Resident {
public:
  Resident(const Device& device, const Shape& shape, bh_dtype dtype, const bh_layout& layout,
           const Doubles& values)
      : device_(device), tensor_{"t", shape, dtype, BH_ACTIVATION, BH_INPUT, layout} {
    with_type(dtype, [&]<class T>(T) {
      std::vector<T> stored(layout.extent, convert<T>(7.0));
      for (std::size_t i = 0; i < values.size(); ++i) {
        stored[offset(static_cast<std::int64_t>(i))] = convert<T>(values[i]);
      }
      buffer_ = device.allocate_copy(stored.data(), tensor_.bytes());
    });
  }

  bh_view view() const { return view_of(tensor_, buffer_.get()); }

  /// Also checks that the padding is as it was.
  Doubles read() const {
    Doubles values(tensor_.shape.elements());
    with_type(tensor_.dtype, [&]<class T>(T) {
      std::vector<T> stored(tensor_.layout.extent);
      device_.copy_now(stored.data(), buffer_.get(), tensor_.bytes());
      for (std::size_t i = 0; i < values.size(); ++i) {
        T& value = stored[offset(static_cast<std::int64_t>(i))];
        values[i] = convert<double>(std::exchange(value, convert<T>(7.0)));
      }
      BOOST_TEST(std::ranges::all_of(stored, [](T value) { return convert<double>(value) == 7; }));
    });
    return values;
  }

private:
  std::int64_t offset(std::int64_t i) const {
    const Shape& s = tensor_.shape;
    const std::int64_t* strides = tensor_.layout.strides;
    return i % s.c * strides[1] + i / s.c % s.w * strides[3] + i / s.c / s.w % s.h * strides[2] +
           i / s.c / s.w / s.h * strides[0];
  }

  Device device_;
  Tensor tensor_;
  Buffer buffer_;
};

struct CheckerRig : OpenCell {
  CheckerRig()
      : OpenCell(small_cell(tested_backend())),
        table(load_table<bh_checker_table>(plugin_spec(cell, cell.settings.backend).file)) {
    call(table.create, &device->raw(), &self);
  }
  CheckerRig(const CheckerRig&) = delete;
  CheckerRig& operator=(const CheckerRig&) = delete;
  ~CheckerRig() { table.destroy(self); }

  Resident flat(bh_dtype dtype, const Doubles& values) const {
    const Shape shape{std::ssize(values)};
    return {device.get(), shape, dtype, channels_last(shape), values};
  }

  void apply(bh_conversion conversion) const {
    conversion.size = sizeof conversion;
    call(table.convert, self, &conversion);
  }

  void copy(const bh_view& from, const bh_view& to) const {
    apply({0, from, to, 0, 1, 0, 0, 0, 0});
  }

  bh_comparison compare(const bh_view& actual, const bh_view& expected) const {
    bh_comparison result{};
    result.size = sizeof result;
    call(table.compare, self, &actual, &expected, &result);
    return result;
  }

  const bh_checker_table& table;
  void* self = nullptr;
};

void check_comparison(const bh_comparison& found, const Doubles& actual, const Doubles& expected) {
  const double squares =
      std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0);
  const double floor = std::max(std::sqrt(squares / static_cast<double>(expected.size())), 1e-300);
  bh_comparison plain{};
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double error = actual[i] - expected[i];
    plain.error_squares += error * error;
    plain.error_times_expected += error * expected[i];
    if (const double ratio = std::abs(error) / std::max(std::abs(expected[i]), floor);
        ratio > plain.worst) {
      plain.worst = ratio;
      plain.worst_index = static_cast<std::int64_t>(i);
    }
  }
  // The values are whole numbers, so their sums are exact in any order.
  BOOST_TEST(found.expected_squares == squares);
  BOOST_TEST(found.error_squares == plain.error_squares);
  BOOST_TEST(found.error_times_expected == plain.error_times_expected);
  BOOST_TEST(found.worst == plain.worst);
  BOOST_TEST(found.worst_index == plain.worst_index);
  BOOST_TEST(found.worst_actual == actual[plain.worst_index]);
  BOOST_TEST(found.worst_expected == expected[plain.worst_index]);
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(checker, CheckerRig)

BOOST_DATA_TEST_CASE(values_move_between_all_types_and_layouts, all_dtypes() * all_dtypes(),
                     from_type, to_type) {
  const Shape shape{3, 13, 7, 5};
  const Doubles values = whole_numbers(1, shape);
  for (const bh_layout& from_layout : layouts_of(shape)) {
    const Resident from(device.get(), shape, from_type, from_layout, values);
    for (const bh_layout& to_layout : layouts_of(shape)) {
      const Resident to(device.get(), shape, to_type, to_layout, {});
      copy(from.view(), to.view());
      BOOST_TEST(to.read() == values);
    }
  }
}

BOOST_DATA_TEST_CASE(a_plain_conversion_only_rounds,
                     boost::unit_test::data::make({BH_F32, BH_F16, BH_BF16, BH_F64}), dtype) {
  Doubles values{NAN, HUGE_VAL, -HUGE_VAL, -0.0, 65519, 65520, 1e-7, 1 + 0x1p-11, 1 + 0x1p-8};
  for (int i = 0; i < 1000; ++i) {
    values.push_back(std::ldexp(random_signed(2, i), i % 50 - 30));
  }
  const Resident to = flat(dtype, Doubles(values.size(), NAN));
  const Resident back = flat(BH_F64, Doubles(values.size(), NAN));
  const Resident from = flat(BH_F64, values);
  copy(from.view(), to.view());
  copy(to.view(), back.view());
  const Doubles found = back.read();
  BOOST_TEST(std::isnan(found[0]));
  BOOST_TEST(std::signbit(found[3]));
  for (std::size_t i = 1; i < values.size(); ++i) {
    BOOST_TEST(found[i] == round_to(dtype, values[i]));
  }
}

BOOST_AUTO_TEST_CASE(integers_saturate) {
  const Resident from = flat(BH_F64, {NAN, -1e10, 300, HUGE_VAL});
  const Resident bytes = flat(BH_U8, Doubles(4, 1));
  const Resident words = flat(BH_I32, Doubles(4, 1));
  copy(from.view(), bytes.view());
  copy(from.view(), words.view());
  BOOST_TEST(bytes.read() == (Doubles{0, 0, 255, 255}));
  BOOST_TEST(words.read() == (Doubles{0, INT32_MIN, 300, INT32_MAX}));
}

BOOST_AUTO_TEST_CASE(every_term_counts_and_noise_follows_the_index_whatever_the_strides) {
  const Shape shape{5, 19, 31, 23};
  const Doubles source = whole_numbers(3, shape);
  const Doubles old = whole_numbers(4, shape);
  const Resident from(device.get(), shape, BH_F16, layouts_of(shape)[1], source);
  for (const bh_layout& layout : layouts_of(shape)) {
    for (const auto& [relative, absolute] : {std::pair{0.0, 0.0}, {0.25, 0.0}, {0.0, 2.0}}) {
      const Resident to(device.get(), shape, BH_F64, layout, old);
      apply({0, from.view(), to.view(), -0.5, 3, relative, 1.5, absolute, 99});
      const Doubles found = to.read();
      std::size_t wrong = 0;
      for (std::size_t i = 0; i < found.size(); ++i) {
        const double r = random_signed(99, i);
        const double wanted = -0.5 * old[i] + source[i] * (3 + relative * r) + 1.5 + absolute * r;
        wrong += std::abs(found[i] - wanted) < 1e-12 ? 0 : 1;
      }
      BOOST_TEST(wrong == 0U);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_source_may_be_absent_or_the_target_or_every_third_element_or_one_element) {
  const Resident to = flat(BH_F32, {NAN, NAN, NAN});
  apply({0, {}, to.view(), 0, 1, 0, 2, 0, 0});
  BOOST_TEST(to.read() == (Doubles{2, 2, 2}));
  apply({0, to.view(), to.view(), 1, 3, 0, 0, 0, 0});
  BOOST_TEST(to.read() == (Doubles{8, 8, 8}));
  const Resident from = flat(BH_BF16, {1, 2, 3, 4, 5, 6, 7});
  copy({from.view().data, BH_BF16, {3, 1, 1, 1}, {3, 0, 0, 0}}, to.view());
  BOOST_TEST(to.read() == (Doubles{1, 4, 7}));
  copy({from.view().data, BH_BF16, {3, 1, 1, 1}, {0, 0, 0, 0}}, to.view());
  BOOST_TEST(to.read() == (Doubles{1, 1, 1}));
  BOOST_TEST(mentions(error_of([&] { copy(from.view(), to.view()); }), "dims differ"));
}

BOOST_DATA_TEST_CASE(a_comparison_gives_the_sums_and_the_first_worst_element, all_dtypes(), dtype) {
  for (const Shape& shape : {Shape{}, Shape{2, 3, 5, 7}, Shape{5, 19, 31, 23}}) {
    const Doubles actual = whole_numbers(5, shape);
    const Doubles expected = whole_numbers(6, shape);
    const std::vector<bh_layout> layouts = layouts_of(shape);
    for (std::size_t i = 0; i < layouts.size(); ++i) {
      const Resident left(device.get(), shape, dtype, layouts[i], actual);
      const Resident right(device.get(), shape, BH_F64, layouts[i / 2 * 3], expected);
      check_comparison(compare(left.view(), right.view()), actual, expected);
      check_comparison(compare(right.view(), left.view()), expected, actual);
    }
  }
}

BOOST_AUTO_TEST_CASE(absent_equal_and_zero_values_compare_as_stated) {
  const Doubles values = whole_numbers(7, {3'000'001});
  const Doubles zeros(values.size());
  const Resident some = flat(BH_F32, values);
  check_comparison(compare({}, some.view()), zeros, values);
  check_comparison(compare(some.view(), some.view()), values, values);
  check_comparison(compare(some.view(), flat(BH_U8, zeros).view()), values, zeros);
}

BOOST_DATA_TEST_CASE(the_first_value_that_is_not_finite_is_infinitely_wrong,
                     boost::unit_test::data::make({double{NAN}, HUGE_VAL}), fault) {
  Doubles values(100'000, 1);
  const Resident sound = flat(BH_F64, values);
  values[5] = 1e30;
  values[70'001] = values[70'002] = values[99'999] = fault;
  const Resident faulty = flat(BH_F32, values);
  for (const bh_comparison& found :
       {compare(faulty.view(), sound.view()), compare(sound.view(), faulty.view()),
        compare(faulty.view(), faulty.view())}) {
    BOOST_TEST(found.worst == HUGE_VAL);
    BOOST_TEST(found.worst_index == 70'001);
  }
}

BOOST_AUTO_TEST_CASE(evidence_goes_to_the_row_of_the_cursor) {
  constexpr std::int64_t count = 2048;
  const Doubles values = whole_numbers(8, {count});
  std::vector<Resident> sources;
  for (bh_dtype dtype = BH_F32; dtype <= BH_U8; ++dtype) {
    sources.push_back(flat(dtype, values));
  }
  std::vector<bh_element> elements;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bh_view view = sources[i % sources.size()].view();
    elements.push_back({offset_by(view.data, i * bh_dtype_bytes(view.dtype)), view.dtype});
  }
  bh_step_state state{};
  state.cursor = 16 * 7 + 3;
  const Buffer state_copy = device->allocate_copy(&state, sizeof state);
  const Buffer list = device->allocate_copy(elements.data(), count * sizeof(bh_element));
  Doubles wanted(3 * count, -1);
  const Resident log = flat(BH_F32, wanted);
  const bh_evidence evidence{sizeof evidence,
                             static_cast<const bh_element*>(list.get()),
                             count,
                             static_cast<float*>(log.view().data),
                             3,
                             16,
                             static_cast<const bh_step_state*>(state_copy.get())};
  call(table.record, self, &evidence);
  call(table.drain, self);
  std::ranges::copy(values, wanted.begin() + count);
  BOOST_TEST(log.read() == wanted);
}

BOOST_AUTO_TEST_CASE(indices_beyond_2_to_the_32_count, *has_graphs()) {
  constexpr std::int64_t pixels = 900'000'000;
  if (const std::string error = error_of([&] { device->allocate(6 * pixels); });
      mentions(error, "out of memory")) {
    BOOST_TEST_MESSAGE(error);
    return;
  }
  const Buffer bytes = device->allocate_zeroed(6 * pixels);
  const bh_view padded{bytes.get(), BH_U8, {pixels, 5, 1, 1}, {6, 1, 0, 0}};
  apply({0, {}, padded, 0, 1, 0, 1, 0, 0});
  device->fill(offset_by(bytes.get(), 6 * pixels - 3), 9, 1);
  const bh_comparison whole =
      compare({}, {bytes.get(), BH_U8, {6 * pixels, 1, 1, 1}, {1, 1, 1, 1}});
  BOOST_TEST(whole.expected_squares == 5.0 * pixels + 80);
  const bh_comparison found = compare(padded, {bytes.get(), BH_U8, {pixels, 5, 1, 1}, {}});
  BOOST_TEST(found.error_squares == 64);
  BOOST_TEST(found.worst_index == 5 * pixels - 2);
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
