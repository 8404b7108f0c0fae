#include "base/printed_lines.hpp"
#include "base/shipped.hpp"
#include "cli/commands.hpp"
#include "cli/device_probe.hpp"
#include "cli/launcher.hpp"
#include "data/known_sets.hpp"
#include "report/text.hpp"
#include "results/results.hpp"

#include <bench_host/folders.hpp>
#include <bench_host/host_memory.hpp>
#include <bench_host/interpreter.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

namespace bh::host {
namespace {

struct Symptom {
  std::string what;
  std::string detail;
  std::string advice = {};
  BH_FIELDS(what, detail, omit_empty(advice))
};

struct Checkup {
  std::vector<Symptom> found, missing;
  bool can_verify = false;
  BH_FIELDS(found, missing, can_verify)
};

bool has_nvidia_card() {
  std::error_code absent;
  bool found = false;
  for (const auto& device : std::filesystem::directory_iterator("/sys/bus/pci/devices", absent)) {
    std::string vendor;
    std::ifstream(device.path() / "vendor") >> vendor;
    found |= vendor == "0x10de";
  }
  return found;
}

std::string pip_install(const std::string& packages) {
  return fmt::format("{} -m pip install {}", python::interpreter_of(""), packages);
}

std::string advice_on(const PluginEntry& plugin) {
  static const Properties libraries{
      {"cuda", "the CUDA toolkit, 12 or later, with nvcc in PATH"},
      {"cudnn", "cuDNN 9 (libcudnn9-dev-cuda-12 or -13, from NVIDIA's repository)"},
      {"cupti", "CUPTI, which comes with the CUDA toolkit"},
      {"mpi", "MPI (apt install libopenmpi-dev openmpi-bin)"},
      {"nccl", "NCCL (libnccl-dev, from NVIDIA's repository) and MPI"},
      {"onednn", "oneDNN (apt install libdnnl-dev)"},
      {"onnx", "ONNX's library (apt install libonnx-dev libprotobuf-dev)"}};
  if (plugin.name == "cuda" && !has_nvidia_card()) {
    return "No NVIDIA card shows on the PCI bus, and the CPU backends need none. With a GPU, "
           "install "
           "its driver and the CUDA toolkit; in Docker, pass --gpus all.";
  }
  if (plugin.loaded && plugin.name == "cuda") {
    return "Install or update NVIDIA's driver until nvidia-smi lists the card, and check "
           "CUDA_VISIBLE_DEVICES. In Docker, pass --gpus all.";
  }
  if (plugin.loaded && (plugin.name == "pytorch" || plugin.name == "onnxruntime")) {
    return pip_install(plugin.name == "pytorch" ? "torch numpy"
                       : has_nvidia_card()      ? "onnx onnxruntime-gpu"
                                                : "onnx onnxruntime");
  }
  const auto library = libraries.find(plugin.name == "hybrid" ? "cudnn" : plugin.name);
  if (library == libraries.end()) {
    return "";
  }
  return fmt::format("Install {}{}.", library->second,
                     plugin.file.ends_with(".missing") ? ", and build again"
                                                       : ", where the dynamic loader finds it");
}

void examine_devices(const Catalog& catalog, Checkup& checkup) {
  for (const char* name : {"cpu", "cuda"}) {
    const PluginEntry* plugin = catalog.find("device", name);
    if (plugin == nullptr || !plugin->unavailable.empty()) {
      continue;
    }
    std::vector<std::int32_t> indices(plugin->device_count);
    std::iota(indices.begin(), indices.end(), 0);
    std::size_t index = 0;
    for (ProbedDevice& device : probe_devices(*plugin, indices)) {
      const std::string title = plugin->name == "cpu" ? "CPU" : fmt::format("GPU {}", index++);
      if (!device.fault.empty()) {
        checkup.missing.push_back({title, device.fault});
        continue;
      }
      Names facts{device.about["name"]};
      for (const auto& [key, words] : {std::pair{"threads", "threads: {}"},
                                       {"compute_capability", "compute capability {}"},
                                       {"memory_mib", "{} MiB"},
                                       {"cuda_driver", "driver for CUDA {}"},
                                       {"cuda_runtime", "built with CUDA {}"}}) {
        if (device.about.contains(key)) {
          facts.push_back(fmt::format(fmt::runtime(words), device.about[key]));
        }
      }
      checkup.found.push_back(
          {title, fmt::format("{}", fmt::join(facts, ", ")),
           device.is_exclusive()
               ? "It is in exclusive-process mode, so cells run one at a time, and "
                 "frameworks cannot run. nvidia-smi -c DEFAULT changes that."
               : ""});
    }
  }
}

/// Plugins that are unavailable for one reason share an entry, with the advice for the first.
void examine_plugins(const Catalog& catalog, Checkup& checkup) {
  std::map<std::string, Names> by_kind;
  std::map<std::string, std::pair<std::string, Names>> by_reason;
  std::list<PluginEntry> entries = catalog.entries();
  entries.sort(
      [](const auto& a, const auto& b) { return a.kind == "device" && b.kind != "device"; });
  for (const PluginEntry& entry : entries) {
    const std::string reason = catalog.why_unavailable(entry);
    if (reason.empty()) {
      add_once(by_kind[entry.kind], entry.name);
      continue;
    }
    Names& names = by_reason.try_emplace(reason, advice_on(entry), Names()).first->second.second;
    const bool has_twin = entry.kind == "optimizer" && entry.device == "cuda";
    add_once(names, has_twin ? "optimizers on a GPU" : entry.name);
  }
  by_kind.erase("device");
  for (const auto& [kind, names] : by_kind) {
    checkup.found.push_back({kind + "s", fmt::format("{}", fmt::join(names, ", "))});
  }
  for (const auto& [reason, entry] : by_reason) {
    checkup.missing.push_back({listed(entry.second), reason, entry.first});
  }
  checkup.can_verify = std::ranges::count(by_kind["backend"], "reference") != 0;
}

void examine_python(Catalog& catalog, Checkup& checkup) {
  static const Properties uses{{"numpy", "Python kernels"},
                               {"onnx", "PyTorch modules as models"},
                               {"timm", "timm:NAME"},
                               {"torchvision", "torchvision:NAME"},
                               {"triton", "Triton kernels"}};
  // By their metadata, since importing them takes seconds.
  const std::string interpreter = python::interpreter_of("");
  const Names lines = lines_printed_by(
      {interpreter, "-c",
       "import sys; sys.path.pop(0); import importlib.metadata as m; "
       "print(sys.version.split()[0])\n"
       "for d in m.distributions(): print(str(d.metadata['Name']).lower(), d.version)"});
  if (lines.empty()) {
    checkup.missing.push_back({"Python", interpreter + " could not be started",
                               "Only frameworks, PyTorch modules and Python kernels need it. Name "
                               "one in BENCH_HOST_PYTHON."});
    return;
  }
  if (const PluginEntry* kernels = catalog.find("backend", "python")) {
    if (const std::string& why = catalog.probed(*kernels, {{"python", ""}}).unavailable;
        why != kernels->unavailable) {
      checkup.missing.push_back({"Python kernels", why});
    }
  }
  Properties packages;
  for (const std::string& line : lines) {
    const std::string name = line.substr(0, line.find(' '));
    if (uses.contains(name) || name == "torch" || name.starts_with("onnxruntime")) {
      packages.emplace(name, line);
    }
  }
  std::string detail = fmt::format("{} {}", interpreter, lines[0]);
  for (const auto& [name, line] : packages) {
    detail += fmt::format(", {}", line);
  }
  checkup.found.push_back({"Python", detail});
  Names absent;
  Names purposes;
  for (const auto& [name, use] : uses) {
    if (!packages.contains(name) && (name != "triton" || has_nvidia_card())) {
      absent.push_back(name);
      purposes.push_back(use);
    }
  }
  if (!absent.empty()) {
    checkup.missing.push_back({listed(absent), "for " + listed(purposes),
                               pip_install(fmt::format("{}", fmt::join(absent, " ")))});
  }
}

void examine_launcher(Checkup& checkup) {
  const Names launcher = default_launcher();
  if (lines_printed_by({launcher[0], "--version"}).empty()) {
    checkup.missing.push_back(
        {launcher[0], "for cells with ranks",
         "Install your MPI's (apt install openmpi-bin), or give --launcher."});
  } else {
    checkup.found.push_back({"launcher", fmt::format("{}", fmt::join(launcher, " "))});
  }
}

void examine_data(Checkup& checkup) {
  Names absent;
  for (const KnownSet& set : known_sets()) {
    if (set.downloads.empty()) {
      continue;
    }
    if (const auto source = find_dataset(set, {})) {
      checkup.found.push_back({set.name, source->string()});
    } else {
      absent.push_back(set.name);
    }
  }
  if (!absent.empty()) {
    checkup.missing.push_back(
        {listed(absent), "data sets that were not found", "bench-host data fetch " + absent[0]});
  }
  std::filesystem::path existing = cache_folder("");
  for (std::error_code ignored; existing.has_relative_path() && !exists(existing, ignored);) {
    existing = existing.parent_path();
  }
  if (access(existing.c_str(), W_OK) == 0) {
    checkup.found.push_back({"cache", cache_folder("").string()});
  } else {
    checkup.missing.push_back({"cache", "no folder for data and tuning results can be written",
                               "Name one in XDG_CACHE_HOME."});
  }
}

std::string as_text(const Checkup& checkup) {
  std::string text = "Found\n";
  const std::string indent(17, ' ');
  for (const Symptom& found : checkup.found) {
    text += wrapped(fmt::format("  {:13}  {}", found.what, found.detail), indent);
    text += found.advice.empty() ? "" : wrapped(indent + found.advice, indent);
  }
  text += checkup.missing.empty() ? "" : "\nMissing\n";
  for (const Symptom& missing : checkup.missing) {
    text += wrapped(fmt::format("  {}: {}", missing.what, missing.detail), "    ");
    text += missing.advice.empty() ? "" : wrapped("    -> " + missing.advice, "       ");
  }
  return text + (checkup.can_verify
                     ? "\nCells can be run and verified here. Try: bench-host resnet18_cifar\n"
                     : "\nNo cell can be verified: the cpu or the reference plugin is missing. "
                       "Install bench-host again.\n");
}

} // namespace

int doctor_command(const Arguments& arguments) {
  Catalog catalog = Catalog::discover(arguments.plugin_dirs);
  const Environment environment = current_environment(arguments.command);
  Checkup checkup;
  checkup.found = {
      {"bench-host", fmt::format("{}, {}", environment.bench_host, program_path().string())},
      {"system", fmt::format("{}, {:.1f} GiB of memory free", environment.system,
                             available_host_bytes() / (1 << 30))}};
  examine_devices(catalog, checkup);
  examine_plugins(catalog, checkup);
  examine_python(catalog, checkup);
  examine_launcher(checkup);
  examine_data(checkup);
  fmt::print("{}", arguments.has("json") ? write_json(checkup, 2) + '\n' : as_text(checkup));
  return checkup.can_verify ? 0 : 1;
}

} // namespace bh::host
