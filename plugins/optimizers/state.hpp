// What every optimizer keeps, on any device. A Method is made from the options, and provides:
//
//   name, description, options
//   state_per_weight   how many arrays it keeps, which start as zeros
//   wide_state         they are at least fp32; otherwise they have their weight's type
//   has_state()        if false, the arrays are not stored and always read as zeros
//   Step<Real>         one step's constants, and apply(weight, state, scaled gradient)
//   rule(step)         the update stated plainly. It shares no arithmetic with Step
#pragma once

#include <bench_host/numeric.hpp>
#include <bench_host/optimizer.hpp>

namespace bh {

template <class Method> class OptimizerState {
public:
  static constexpr std::uint64_t state_per_weight = Method::state_per_weight;

  OptimizerState(const Device& device, const Options& options, std::vector<bh_parameter> parameters)
      : device_(device), parameters_(std::move(parameters)), method_(options) {
    for (const bh_parameter& parameter : parameters_) {
      offsets_.push_back(array_bytes_);
      const auto bytes = static_cast<std::int64_t>(parameter.weight.count *
                                                   bh_dtype_bytes(state_dtype(parameter)));
      array_bytes_ += method_.has_state() ? round_up(bytes, 256) : 0;
    }
    memory_ = device_.allocate_zeroed(state_per_weight * array_bytes_);
  }

  void restart(bh_stream stream) const {
    device_.call(&bh_device_table::fill, memory_.get(), 0, state_per_weight * array_bytes_, stream);
  }

  void rule(const bh_rule_step& step) const { method_.rule(step); }

protected:
  const std::vector<bh_parameter>& parameters() const { return parameters_; }
  const Method& method() const { return method_; }

  /// One of a parameter's arrays. It has no data where the method stores none.
  bh_span state(std::size_t parameter, std::size_t array) const {
    return {method_.has_state()
                ? offset_by(memory_.get(), array * array_bytes_ + offsets_[parameter])
                : nullptr,
            parameters_[parameter].weight.count, state_dtype(parameters_[parameter])};
  }

private:
  static std::int64_t state_dtype(const bh_parameter& parameter) {
    return Method::wide_state && is_half(parameter.weight.dtype) ? std::int64_t{BH_F32}
                                                                 : parameter.weight.dtype;
  }

  Device device_;
  std::vector<bh_parameter> parameters_;
  Method method_;
  std::vector<std::uint64_t> offsets_;
  std::uint64_t array_bytes_ = 0; // Of one array for every parameter.
  Buffer memory_;
};

/// The descriptor of the plugin that runs `Method` through `Optimizer` on `device`.
template <template <class> class Optimizer, class Method>
const bh_plugin* describe_optimizer(const char* device) {
  return describe_plugin<optimizer_table<Optimizer<Method>>>({.name = Method::name,
                                                              .version = BH_VERSION,
                                                              .description = Method::description,
                                                              .device = device,
                                                              .options = Method::options});
}

} // namespace bh
