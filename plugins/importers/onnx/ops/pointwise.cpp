// Activation functions and arithmetic.
#include "importers/onnx/ops/rules.hpp"
#include "importers/onnx/tensors/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace bh::importer {
namespace {

using Function = double (*)(double);

Handler folding(Function function) {
  return [=](Call& call) {
    return mapped({call.constant(0)}, call.constant(0).type,
                  [=](const double* x) { return function(*x); });
  };
}

Rule unary(Handler convert, Function function = nullptr) {
  return {std::move(convert), function != nullptr ? folding(function) : nullptr, true};
}

Handler layer(const std::string& kind, const Arguments& arguments = {}) {
  return [=](Call& call) { return call.activation().then(kind, arguments); };
}

Activation clipped(const Activation& x, double least, double most) {
  constexpr double unbounded = 1e38;
  return least >= most                            ? affine(x, 0, most)
         : most > unbounded && least < -unbounded ? x
         : most > unbounded && least == 0         ? x.then("relu")
                                                  : x.then("clip", {{"min", least}, {"max", most}});
}

Activation absolute(const Activation& x) {
  return x.then("leaky_relu", {{"negative_slope", -1.0}});
}

Rule clip() {
  const auto bounds = [](Call& call) {
    return std::pair(call.real_or_input("min", 1, -HUGE_VAL),
                     call.real_or_input("max", 2, HUGE_VAL));
  };
  return {[=](Call& call) {
            const auto [least, most] = bounds(call);
            return clipped(call.activation(), least, most);
          },
          [=](Call& call) {
            return mapped({call.constant(0)}, call.constant(0).type,
                          [range = bounds(call)](const double* x) {
                            return std::min(std::max(*x, range.first), range.second);
                          });
          },
          true, true};
}

Value hard_sigmoid(Call& call) {
  const double alpha = call.real("alpha", 0.2F);
  const double beta = call.real("beta", 0.5);
  return alpha > 0 ? call.activation().then("hard_sigmoid", {{"alpha", alpha}, {"beta", beta}})
                   : clipped(affine(call.activation(), alpha, beta), 0, 1);
}

Value fold_hard_sigmoid(Call& call) {
  return mapped({call.constant(0)}, Type::real,
                [alpha = call.real("alpha", 0.2F), beta = call.real("beta", 0.5)](const double* x) {
                  return std::clamp(alpha * *x + beta, 0.0, 1.0);
                });
}

Value gelu(Call& call) {
  const std::string form = call.text("approximate", "none");
  require(form == "none" || form == "tanh", "with another approximation");
  return call.activation().then("gelu", {{"approximate", form}});
}

Value exponential_unit(Call& call) {
  const Activation x = call.activation();
  if (call.node.op == "Selu") {
    return x.then("elu", {{"alpha", call.real("alpha", 1.6732632F)},
                          {"scale", call.real("gamma", 1.050701F)}});
  }
  const double alpha = call.real("alpha", 1);
  require(call.node.op == "Elu" || alpha > 0, "with an alpha that is not above 0");
  return call.node.op == "Elu" ? x.then("elu", {{"alpha", alpha}})
                               : affine(x, 1 / alpha, 0).then("elu", {{"scale", alpha}});
}

Value swish(Call& call) {
  const double alpha = call.real("alpha", 1);
  require(alpha != 0, "with an alpha of 0");
  return affine(affine(call.activation(), alpha, 0).then("silu"), 1 / alpha, 0);
}

Value prelu(Call& call) {
  const Activation x = call.activation();
  Activation slope = call.parameter(1);
  if (call.opset() < 7 && slope.rank() == 1 && x.rank() > 2) {
    slope = reshaped(slope, followed_by(slope.dims(), Sizes(x.rank() - 2, 1)));
  }
  const View view = aligned(x.view);
  if (slope.layer().kind == "parameter" && !has_repeat(view.flattened())) {
    const Layer& slopes = call.graph.layers[conformed(expanded(slope, x.dims()), view, true)];
    if (slopes.kind == "parameter") {
      return x.then("prelu", {conformed(x, view)}, view, slopes.arguments, slopes.values);
    }
  }
  if (const auto number = scalar_of(slope)) {
    return x.then("leaky_relu", {{"negative_slope", *number}});
  }
  return combined("add", x.then("relu"), combined("multiply", clipped(x, -HUGE_VAL, 0), slope));
}

Value dropout(Call& call) {
  call.ignore({"seed"}); // The scenario has its own.
  const double p = call.real_or_input("ratio", 1, 0.5);
  require(p >= 0 && p < 1, "with a ratio that is out of range");
  // From opset 7 to 11, the runtime's own mode decides.
  const bool is_on = call.opset() >= 12 ? call.has(2) && call.constant(2).scalar() != 0
                     : call.opset() < 7 ? call.whole("is_test", 0) == 0
                                        : call.graph.training;
  if (!is_on || p == 0) {
    return call.input(0);
  }
  require(call.graph.training, "with training_mode, outside training");
  return call.activation().then("dropout", {{"p", p}});
}

/// Whether the stored operand `i` of an arithmetic op is trained.
bool is_parameter(const Call& call, std::size_t i, const Activation* other) {
  const Constant& values = call.constant(i);
  if (values.origin.declared || other == nullptr) {
    return values.origin.trained;
  }
  if (call.graph.file.from_module) {
    return values.origin.derived;
  }
  const auto varying = std::ranges::count_if(values.sizes, [](auto size) { return size > 1; });
  const bool normalises_input =
      !other->layer().reads_weights && varying <= 1 && !other->layer().kind.ends_with("_norm");
  const bool is_lone_bias = call.node.op == "Add" && values.sizes == Sizes{1} &&
                            !values.origin.name.empty() && other->layer().is_product() &&
                            other->layer().extent[0] == 1 &&
                            !other->layer().values.contains("bias");
  return is_lone_bias || ((values.origin.trained || values.origin.derived) && !normalises_input &&
                          call.node.op != "Sub" && (call.node.op != "Div" || i == 0));
}

Activation arithmetic_operand(const Call& call, std::size_t i) {
  require(call.input(i).type() != Type::narrow, "on integers of under 32 bits");
  if (!call.input(i).constant) {
    return call.activation(i);
  }
  Constant values = call.constant(i);
  values.origin.trained = is_parameter(call, i, call.graph.activation(call.node.inputs.at(1 - i)));
  if (values.origin.derived && (values.origin.trained || call.input(1 - i).constant)) {
    return call.activation(i);
  }
  return lifted(call.graph.layers, values);
}

Rule arithmetic(const std::string& kind, double (*function)(const double*)) {
  const auto convert = [=](Call& call) {
    require(kind != "divide" || call.input(0).type() == Type::real, "on integers");
    const Activation a = arithmetic_operand(call, 0);
    Activation b = arithmetic_operand(call, 1);
    // Before opset 7, b's dimensions were a's from `axis` on.
    call.ignore({"broadcast"});
    if (call.attribute("axis") != nullptr) {
      const std::size_t end = place_of(call.whole("axis", 0), a.rank()) + b.rank();
      require(end <= a.rank(), "of shapes that do not fit each other");
      b = reshaped(b, followed_by(b.dims(), Sizes(a.rank() - end, 1)));
    }
    return combined(kind, a, b);
  };
  const auto fold = [=](Call& call) {
    call.ignore({"broadcast"});
    return mapped({call.constant(0), call.constant(1)}, call.constant(0).type, function);
  };
  return {convert, fold, true, true};
}

Value raise(Call& call) {
  call.ignore({"broadcast"});
  const Activation x = call.activation();
  const auto base = scalar_of(x);
  if (base > 0 && !call.input(1).constant) {
    Activation y = expanded(affine(call.activation(1), std::log(*base), 0).then("exp"), x.dims());
    y.type = Type::real;
    return y;
  }
  require(call.input(1).constant && call.constant(1).is_filled(), "with several exponents");
  return expanded(power(x, call.constant(1).values()[0]), call.dims(1));
}

Value fold_power(Call& call) {
  return mapped({call.constant(0), call.constant(1)}, call.constant(0).type,
                [](const double* in) { return std::pow(in[0], in[1]); });
}

Value fold_remainder(Call& call) {
  const bool truncates = call.whole("fmod", 0) != 0;
  return mapped({call.constant(0), call.constant(1)}, call.constant(0).type, [=](const double* in) {
    return truncates ? std::fmod(in[0], in[1]) : in[0] - std::floor(in[0] / in[1]) * in[1];
  });
}

Activation extreme(const Activation& a, const Activation& b, bool larger) {
  if (const auto bound = scalar_of(b)) {
    return expanded(larger ? clipped(a, *bound, HUGE_VAL) : clipped(a, -HUGE_VAL, *bound),
                    b.dims());
  }
  if (scalar_of(a)) {
    return extreme(b, a, larger);
  }
  return selected(larger ? combined("subtract", b, a) : combined("subtract", a, b), b, a);
}

/// Sum, Mean, Max and Min.
Value variadic(Call& call) {
  const std::string& op = call.node.op;
  Activation y = call.activation();
  for (std::size_t i = 1; i < call.input_count(); ++i) {
    y = op == "Max" || op == "Min" ? extreme(y, call.activation(i), op == "Max")
                                   : combined("add", y, call.activation(i));
  }
  return op == "Mean" ? affine(y, 1 / static_cast<double>(call.input_count()), 0) : y;
}

Value fold_extreme(Call& call) {
  Constant y = call.constant(0);
  for (std::size_t i = 1; i < call.input_count(); ++i) {
    y = mapped({y, call.constant(i)}, y.type, [larger = call.node.op == "Max"](const double* in) {
      return larger ? std::max(in[0], in[1]) : std::min(in[0], in[1]);
    });
  }
  return y;
}

Rules function_rules() {
  return {
      {"Relu", unary(layer("relu"), [](double x) { return std::max(x, 0.0); })},
      {"Sigmoid", unary(layer("sigmoid"), [](double x) { return 1 / (1 + std::exp(-x)); })},
      {"Tanh", unary(layer("tanh"), std::tanh)},
      {"Erf", unary(layer("erf"), std::erf)},
      {"Exp", unary(layer("exp"), std::exp)},
      {"Log", unary(layer("log"), std::log)},
      {"Softplus",
       unary(layer("softplus"), [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); })},
      {"Sqrt", unary(layer("power", {{"exponent", 0.5}}), std::sqrt)},
      {"Reciprocal", unary(layer("power", {{"exponent", -1.0}}), [](double x) { return 1 / x; })},
      {"Neg", unary([](Call& call) { return affine(call.activation(), -1, 0); },
                    [](double x) { return -x; })},
      {"Abs", unary([](Call& call) { return absolute(call.activation()); }, std::fabs)},
      {"Softsign", unary([](Call& call) {
         const Activation x = call.activation();
         return combined("divide", x, affine(absolute(x), 1, 1));
       })},
      {"LeakyRelu", unary([](Call& call) {
         return call.activation().then("leaky_relu",
                                       {{"negative_slope", call.real("alpha", 0.01F)}});
       })},
      {"Mish", unary(layer("mish"))},
      {"HardSwish", unary(layer("hard_swish"))},
      {"HardSigmoid", {hard_sigmoid, fold_hard_sigmoid, true}},
      {"Gelu", unary(gelu)},
      {"Elu", unary(exponential_unit)},
      {"Selu", unary(exponential_unit)},
      {"Celu", unary(exponential_unit)},
      {"Swish", unary(swish)},
      {"Clip", clip()},
      {"Floor", unary({}, std::floor)},
      {"Ceil", unary({}, std::ceil)},
      {"Round", unary({}, std::nearbyint)},
      {"Sin", unary({}, std::sin)},
      {"Cos", unary({}, std::cos)},
      {"Sign", unary({}, [](double x) { return x == 0 ? 0 : std::copysign(1.0, x); })}};
}

} // namespace

Rules pointwise_rules() {
  Rules rules{{"Add", arithmetic("add", [](const double* in) { return in[0] + in[1]; })},
              {"Sub", arithmetic("subtract", [](const double* in) { return in[0] - in[1]; })},
              {"Mul", arithmetic("multiply", [](const double* in) { return in[0] * in[1]; })},
              {"Div", arithmetic("divide", [](const double* in) { return in[0] / in[1]; })},
              {"Pow", {raise, fold_power, true}},
              {"Mod", {.fold = fold_remainder}},
              {"Sum", {variadic}},
              {"Mean", {variadic}},
              {"Max", {variadic, fold_extreme, true}},
              {"Min", {variadic, fold_extreme, true}},
              {"PRelu", {prelu}},
              {"Dropout", {dropout}}};
  rules.merge(function_rules());
  return rules;
}

} // namespace bh::importer
