#include "backends/reference/products.hpp"

#include "backends/reference/convolution.hpp"
#include "backends/reference/tile_product.hpp"
#include "common/cpu/matrix_ops.hpp"

namespace bh::reference {
namespace {

using Matrix = plain::Matrix<double>;

void add_product(const Matrix& a, const Matrix& b, const Matrix& c) {
  for (std::int64_t row = 0; row < c.rows; row += tile_rows) {
    for (std::int64_t column = 0; column < c.columns; column += tile_columns) {
      add_tile_product<Rows::packed>({c.rows, c.columns, a.columns}, row, column, a, b, c);
    }
  }
}

} // namespace

Kernel prepare_product(const Graph& graph, const Node& node, std::uint32_t /*flags*/) {
  Kernel kernel = cpu::is_matrix_op(node) ? cpu::matrix_kernel<double>(graph, node, add_product)
                                          : convolution_kernel(graph, node);
  kernel.emulated = is_half(graph.input(node, 0).dtype);
  return kernel;
}

} // namespace bh::reference
