#include "verify/pool_selection.hpp"

namespace bh::host {

PoolSelection::PoolSelection(Oracle& oracle, const Graph& graph, const Node& pool,
                             const Arrays& shown)
    : oracle_(oracle), pool_(pool), input_shape_(graph.input(pool, 0).shape),
      maxima_(shown.at(pool.outputs[0])),
      argmax_(oracle.convert(shown.at(pool.outputs[1]), BH_F64)),
      counts_(unpooled(oracle.random(maxima_.shape, BH_F64, 0, 0, 1))) {}

void PoolSelection::restate(Arrays& computed) const {
  Array& values = computed.at(pool_.inputs[0]);
  values = oracle_.run({pool_.layer, "multiply", {}, {}},
                       {oracle_.convert(values, BH_F64), counts_}, {input_shape_})[0];
  computed[pool_.outputs[1]] = argmax_;
}

Finding PoolSelection::check_range() const {
  const Array selected = oracle_.run({pool_.layer, "sum", {}, {}}, {counts_}, {Shape{}})[0];
  const auto windows = static_cast<double>(maxima_.shape.elements());
  return {.error = 1 - oracle_.download(selected)[0] / windows,
          .tolerance = 0,
          .measure = "points outside the input, in a share of"};
}

Array PoolSelection::unpooled(const Array& pooled) const {
  return oracle_.run({pool_.layer, pool_.op + "_backward", {}, {}, pool_.attributes, BH_BACKWARD},
                     {oracle_.convert(pooled, BH_F64), argmax_}, {input_shape_})[0];
}

} // namespace bh::host
