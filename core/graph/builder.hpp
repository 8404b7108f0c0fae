// Expands a model file's layers and blocks into a forward graph.
#pragma once

#include "base/expression.hpp"
#include "graph/network.hpp"

namespace bh::host {

struct BuildOptions {
  Shape input; ///< The first, with the batch.
  bool training = false;
  bool dotted_names = false; ///< As an importer's layers have.
};

/// `globals` are the names that all of the file's expressions can use.
Network build_network(const Value& file, Scope globals, const BuildOptions& options);

/// Those that every layer and block takes.
const Names& common_arguments();

} // namespace bh::host
