// PyTorch modules as models. The user's Python exports one as ONNX, which the importer then reads.
// Each run exports anew, since no key could cover all that a module's code may read, and its
// workers find the exports in the run's folder.
#pragma once

#include "graph/state_dict.hpp"
#include "loader/import.hpp"

namespace bh::host {

/// Whether a model's name is timm:NAME, torchvision:NAME, FILE.py:NAME or FILE.py.
bool names_module(const std::string& name);

/// This process's folder for exports. It is removed when the process ends, or else by a later run.
std::filesystem::path exports_folder();

/// What export_module.py has left in a folder.
struct ModuleExport {
  std::filesystem::path folder = {};
  Names notes;
  std::map<std::string, std::string> tied;
  bool fresh = false; ///< It has batch norm, whose statistics have never been updated.
  BH_FIELDS(notes, tied, fresh)

  /// Its whole state_dict, with the request's weights.
  std::filesystem::path state_file() const { return folder / "state.safetensors"; }
  /// Adds the tensors of that file which `dict` lacks, and their ties.
  void complete(StateDict& dict) const;
};

/// Runs Python, unless this run has the export already. Throws InputError if that fails, after
/// Python has shown its traceback.
ModuleExport export_module(const ImportRequest& request);

/// Lets the export of `request` serve another that asks for the same.
void share_export(const ImportRequest& request, const ImportRequest& equivalent);

} // namespace bh::host
