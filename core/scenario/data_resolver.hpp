// Finding a cell's data set, and what follows from it for the cell's settings.
#pragma once

#include "base/progress.hpp"
#include "graph/model.hpp"
#include "scenario/settings.hpp"

#include <functional>
#include <memory>

namespace bh::host {

struct Cell;
struct PreparedSet;
struct SetFacts;

class DataResolver {
public:
  /// `progress` may be null.
  explicit DataResolver(Progress* progress) : progress_(progress) {}

  /// Reads the set, the first time, so that damage shows before any cell runs. Returns its facts,
  /// or null for synthetic data. The user's own files are fitted to what `model` gives, and are
  /// left unread if that is nothing.
  const SetFacts* resolve(Cell& cell, const std::function<std::optional<Model>()>& model);

private:
  const SetFacts* resolve_known(Cell& cell);
  const SetFacts& resolve_own(Cell& cell, const Model& model);

  Progress* progress_;
  std::map<std::string, std::string> formats_;
  std::map<std::string, std::shared_ptr<PreparedSet>> sets_;
};

} // namespace bh::host
