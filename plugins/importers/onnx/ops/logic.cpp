// Types, comparisons and selection. No layer compares, so an activation is taken only where it has
// two values, as whatever is made of a mask has.
#include "importers/onnx/ops/masks.hpp"
#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/tensors/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace bh::importer {
namespace {

Activation as_boolean(Activation x) {
  x.type = Type::boolean;
  x.layer().levels = {0, 1};
  return x;
}

/// `tells_zero` says that the test is the same for all numbers above 0.
Activation tested(Activation x, const std::function<bool(double)>& test, bool tells_zero) {
  if (x.layer().holds_indices) {
    require(tells_zero, "of tokens with another number than 0");
    x = indicator_of(x);
  }
  const auto levels = x.type == Type::boolean ? Levels{0, 1} : x.layer().levels;
  require(levels && (*levels)[0] != (*levels)[1] &&
              std::abs((*levels)[0]) + std::abs((*levels)[1]) < 1e4,
          "on anything but constants and masks");
  const auto [low, high] = *levels;
  const double first = test(low) ? 1 : 0;
  const double slope = ((test(high) ? 1 : 0) - first) / (high - low);
  return as_boolean(affine(x, slope, first - slope * low));
}

Rule comparison(bool (*holds)(double, double)) {
  const auto convert = [=](Call& call) {
    const std::size_t known = call.input(1).constant ? 1 : 0;
    require(call.input(known).constant && call.constant(known).is_filled(),
            "on anything but constants and masks");
    const double bound = call.constant(known).values()[0];
    const auto test = [&](double x) { return known == 1 ? holds(x, bound) : holds(bound, x); };
    return expanded(tested(call.activation(1 - known), test, bound == 0), call.dims(known));
  };
  const auto fold = [=](Call& call) {
    return mapped({call.constant(0), call.constant(1)}, Type::boolean,
                  [=](const double* in) { return holds(in[0], in[1]); });
  };
  return {.convert = convert, .fold = fold, .takes_integers = true};
}

Activation negated(const Activation& x) { return affine(x, -1, 1); }

Rule connective(bool is_and) {
  const auto convert = [=](Call& call) {
    const Activation a = call.activation(0);
    const Activation b = call.activation(1);
    return as_boolean(is_and ? combined("multiply", a, b)
                             : negated(combined("multiply", negated(a), negated(b))));
  };
  const auto fold = [=](Call& call) {
    return mapped({call.constant(0), call.constant(1)}, Type::boolean,
                  [=](const double* in) { return is_and ? in[0] * in[1] : in[0] + in[1]; });
  };
  return {.convert = convert, .fold = fold, .takes_integers = true};
}

Handler predicate(bool (*holds)(double)) {
  return [=](Call& call) {
    return mapped({call.constant(0)}, Type::boolean, [=](const double* x) { return holds(*x); });
  };
}

Value where(Call& call) {
  // PyTorch's attention clears the rows of queries that see no key. No other NaN is expected.
  if (const Node* test = call.graph.producer(call.node.inputs.at(0), "IsNaN");
      test != nullptr && call.input(0).is_missing()) {
    require(test->inputs == Names{call.node.inputs.at(2)} &&
                call.graph.producer(test->inputs[0], "Softmax") != nullptr,
            "on anything but constants and masks");
    return call.activation(2);
  }
  Activation y =
      selected(affine(call.activation(0), 1, -0.5), call.activation(1), call.activation(2));
  y.type = call.input(1).type();
  return y;
}

Value fold_where(Call& call) {
  return mapped({call.constant(0), call.constant(1), call.constant(2)}, call.constant(1).type,
                [](const double* in) { return in[0] != 0 ? in[1] : in[2]; });
}

/// All floating-point types are one here: AMP decides the precision.
Type cast_target(Call& call) {
  call.ignore({"saturate", "round_mode"}); // They concern 8-bit floats.
  if (call.node.op == "CastLike") {
    return call.input(1).type();
  }
  const auto type = type_of(call.whole("to", 0));
  require(type.has_value(), "to the data type " + std::to_string(call.whole("to", 0)));
  return *type;
}

Value cast(Call& call) {
  const Type type = cast_target(call);
  Activation x = call.activation();
  if (type == Type::boolean) {
    return tested(x, [](double value) { return value != 0; }, true);
  }
  if (x.type == Type::boolean) {
    as_boolean(x);
  }
  const auto levels = x.layer().levels;
  const bool is_binary = levels == Levels{0, 1} || levels == Levels{1, 0};
  require(type == Type::real || is_binary ||
              (type == Type::whole && (x.type != Type::real || x.layer().holds_indices)),
          "to integers");
  x.type = type;
  return x;
}

Value fold_cast(Call& call) {
  const Type type = cast_target(call);
  const Constant& x = call.constant(0);
  const auto fits = [](double value) { return value >= 0 && value < 128; };
  require(type != Type::narrow || std::ranges::all_of(x.values(), fits), "to narrow integers");
  return type == x.type ? x : mapped({x}, type, [](const double* in) { return *in; });
}

} // namespace

Rules logic_rules() {
  return {{"Cast", {cast, fold_cast, true, true}},
          {"CastLike", {cast, fold_cast, true, true, 1}},
          {"Equal", comparison([](double a, double b) { return a == b; })},
          {"Less", comparison([](double a, double b) { return a < b; })},
          {"LessOrEqual", comparison([](double a, double b) { return a <= b; })},
          {"Greater", comparison([](double a, double b) { return a > b; })},
          {"GreaterOrEqual", comparison([](double a, double b) { return a >= b; })},
          {"Xor", comparison([](double a, double b) { return a != b; })},
          {"And", connective(true)},
          {"Or", connective(false)},
          {"Not",
           {.convert = [](Call& call) { return negated(call.activation()); },
            .fold = predicate([](double x) { return x == 0; }),
            .takes_integers = true}},
          {"IsNaN", {.fold = predicate([](double x) { return std::isnan(x); })}},
          {"IsInf", {.fold = predicate([](double x) { return std::isinf(x); })}},
          {"Where", {.convert = where, .fold = fold_where, .takes_integers = true}}};
}

} // namespace bh::importer
