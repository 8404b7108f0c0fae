// A safetensors file, read as the state_dict of a model.
#pragma once

#include "base/safetensors.hpp"
#include "graph/state_dict.hpp"

namespace bh::host {

struct LoadedWeights {
  /// By the variable's name, in the order N, C, H, W.
  std::map<std::string, std::vector<float>> values;
  std::map<std::string, std::int64_t> batch_counts; ///< By their names in the state_dict.
  Names notes;
};

class CheckpointFile {
public:
  /// Matches the names, whatever prefix either side has. It borrows `dict`. Throws InputError if
  /// the file is damaged.
  CheckpointFile(const std::filesystem::path& path, const StateDict& dict);

  /// The rows of the file's head, or 0 if it has none.
  std::int64_t head_rows() const;
  /// The tensor with this first name, if the file has it in the state_dict's shape.
  std::optional<StoredTensor> find(const std::string& name) const;

  /// If `trains`, a head of another size is left out, with a note. Throws InputError for any other
  /// tensor that is missing, unexpected, misshapen or not finite.
  LoadedWeights load(bool trains) const;

private:
  bool is_of_other_head(const TensorDims& given, const TensorDims& wanted) const;
  /// Returns the tensors that are left out.
  Names check_names(bool trains) const;
  std::vector<float> checked_values(const std::string& name) const;

  SafetensorsFile file_;
  const StateDict& dict_;
  std::map<std::string, Names> keys_; // The file's, by the first name of their tensor.
  Names unexpected_;
};

} // namespace bh::host
