#include "cli/command_table.hpp"

#include "cli/commands.hpp"

namespace bh::host {
namespace {

Option set_option(const std::string& help) {
  return {"set", "KEY=VALUE", help, {{Offered::settings}}};
}

Option setting_option(const std::string& name, const std::string& value, const std::string& help) {
  static const std::map<std::string, Offer> offers{
      {"batch", {{}, {"max"}}},
      {"backend", {{Offered::backends}}},
      {"amp", {{}, {"O0", "O1", "O2", "O3"}}},
      {"precision", {{}, {"fp32", "tf32", "fp16", "bf16"}}},
      {"task", {{}, {"train", "forward_backward", "forward", "inference"}}}};
  return {name, value, help, offers.at(name), true};
}

Option device_option() {
  return {"device",
          "auto|cpu|gpu|N,...",
          "which GPUs to use, if any; gpu and numbers never fall back to the CPU",
          {{}, {"auto", "cpu", "gpu"}}};
}

Option details_option() {
  return {"details", "",
          "also print the tables of memory, training and phases, and why cells differ"};
}

std::vector<Option> run_options() {
  return {
      setting_option("batch", "N|max,...", "samples per pass; max finds the largest that fits"),
      setting_option("backend", "NAME,...", "the backends to compare"),
      setting_option("amp", "LEVEL,...", "Apex's levels of mixed precision, O0 to O3"),
      setting_option("precision", "TYPE,...", "fp32, tf32, fp16 or bf16"),
      setting_option("task", "TASK,...", "train, forward_backward, forward or inference"),
      set_option("change any setting, such as optimizer.lr=0.1; may be repeated"),
      {"filter", "REGEX", "run only the cells whose id matches"},
      {"dry-run", "", "check the scenario and list its cells"},
      {"profile", "", "after timing, show where the time goes: by kernel, op and layer"},
      details_option(),
      {.name = "quiet", .value = "", .help = "print the result, but no progress", .letter = 'q'},
      {"out",
       "DIR",
       "folder for the results (default: results/NAME/TIMESTAMP)",
       {{Offered::folders}}},
      {"force", "", "replace the results and reports in that folder"},
      {"resume", "", "run only the cells that its results lack (default: the newest folder)"},
      {"retry-failed", "", "resume, and run again the cells that are not ok"},
      {"shard", "I/N", "run the I-th of N shares, counted from 1; report joins them"},
      device_option(),
      {"launcher", "COMMAND", "starts the ranks of a cell (default: mpirun; under Slurm, srun)"},
      {"strict", "", "exit with 1 if a cell is unsupported"},
      {"in-process", "", "run a single cell without a worker process, for debuggers"}};
}

Command run_entry() {
  return {"run",
          "SCENARIO|MODEL",
          "run a scenario, or compare this machine's backends on a model",
          "A scenario is a YAML file of settings, or the name of a shipped one. Each combination "
          "of settings, called a cell, is verified and timed. A model is a shipped model's name, "
          "a YAML or ONNX file, timm:NAME, torchvision:NAME or FILE.py:FUNCTION. The word \"run\" "
          "may be left out.",
          run_command,
          {{{Offered::scenarios, Offered::models, Offered::files}}},
          run_options(),
          {{"resnet50", "Compare the available backends on a shipped model."},
           {"net.onnx --batch 1,8,32", "Time your own model at three batch sizes."},
           {"amp_cifar --set epochs=10 --amp O1", "Run a shipped scenario, with changes."},
           {"run mine.yaml --out night --resume", "Go on with a run that was cut short."}}};
}

Command report_entry() {
  return {
      "report",
      "RESULTS...",
      "make the reports again, or join several runs",
      "RESULTS is a results.json or its folder. Shards are joined into one run, and several "
      "runs of one scenario give a history.",
      report_command,
      {{{Offered::files}}},
      {details_option(),
       {"filter", "REGEX", "keep only the cells whose id matches"},
       {"export", "gbench", "also write Google Benchmark's JSON", {{}, {"gbench"}}},
       {"out", "DIR", "folder for the reports (default: a single run's own)", {{Offered::folders}}},
       {"force", "", "replace the results and reports in that folder"}},
      {{"report night --details", "Print all of a run's tables."},
       {"report results/nightly/* --out history", "Chart several runs over time."}}};
}

Command compare_entry() {
  return {"compare",
          "OLD NEW",
          "look for regressions between two runs",
          "Each is a results.json or its folder. The exit code is 1 if a cell has become slower, "
          "or no longer runs.",
          compare_command,
          {{{Offered::files}}},
          {{"threshold", "PCT", "the slowdown that counts as a regression (default: 5)"},
           {"filter", "REGEX", "compare only the cells whose id matches"},
           {"allow-missing", "", "pass although cells are missing or cannot be judged"},
           {"strict", "", "also fail if a cell is inconclusive"},
           {"format",
            "text|markdown|json",
            "what to print (default: text)",
            {{}, {"text", "markdown", "json"}}},
           {"json", "", "the same as --format json"}},
          {{"compare old new --threshold 2", "Fail if a cell is 2% slower."},
           {"compare old new --format markdown", "Print a table for a pull request."}}};
}

Command list_entry() {
  return {"list",
          "plugins|models|scenarios",
          "name what is installed",
          "Plugins are shown with their options, or with why they cannot run here.",
          list_command,
          {{{}, {"plugins", "models", "scenarios"}}},
          {},
          {{"list scenarios", "Name the shipped experiments."},
           {"list plugins", "Show every backend and optimizer with its options."}}};
}

Command describe_entry() {
  return {"describe",
          "MODEL",
          "show a model's layers and counts",
          "It prints each layer's output, parameters and multiply-adds for one sample.",
          describe_command,
          {{{Offered::models, Offered::files}}},
          {set_option("a setting that shapes the model: input, classes, data or model.PARAMETER"),
           setting_option("task", "TASK", "inference shows the layers without dropout"),
           setting_option("batch", "N", "also count the multiply-adds of a batch"),
           {"json", "", "print JSON"}},
          {{"describe resnet50", "Show a shipped model."},
           {"describe resnet50 --set 'input=[3,64,64]' --set classes=10",
            "Show it for smaller images and fewer classes."}}};
}

Command predict_entry() {
  return {"predict",
          "MODEL INPUT.npy... OUTPUT.npy",
          "compute a model's output",
          "It runs inference on one array for each input, by default on the reference backend.",
          predict_command,
          {{{Offered::models, Offered::files}}, {{Offered::files}}},
          {setting_option("backend", "NAME", "the backend that computes it"),
           setting_option("amp", "LEVEL", "Apex's level of mixed precision, O0 to O3"),
           setting_option("precision", "TYPE", "fp32, tf32, fp16 or bf16"),
           set_option("change any setting; may be repeated"),
           device_option(),
           {"force", "", "replace the output file"}},
          {{"predict net.onnx x.npy y.npy --backend onednn", "Compute y.npy from x.npy."}}};
}

Command new_plugin_entry() {
  return {
      "new-plugin",
      "backend|optimizer|grad_reset NAME",
      "start a plugin of your own",
      "It writes a folder with a working plugin, a scenario and a README.",
      new_plugin_command,
      {{{}, {"backend", "optimizer", "grad_reset"}}, {}},
      {{"language", "cpp|python", "of a backend's kernels (default: cpp)", {{}, {"cpp", "python"}}},
       {"device", "cpu|gpu", "where a backend runs (default: cpu)", {{}, {"cpu", "gpu"}}},
       {"out", "DIR", "the folder to make (default: NAME)", {{Offered::folders}}}},
      {{"new-plugin backend mine --language python", "Start kernels in Python."},
       {"new-plugin optimizer lion", "Start an optimizer in C++."}}};
}

Command check_entry() {
  return {
      "check",
      "PLUGIN|KERNELS.py",
      "test a plugin against the interface and the reference",
      "PLUGIN is a plugin's name or its .so file. A Python file of kernels is tested as a backend.",
      check_command,
      {{{Offered::plugins, Offered::files}}},
      {{"filter", "REGEX", "run only the cases whose name matches"},
       set_option("change a setting, such as backend.OPTION; may be repeated"),
       device_option()},
      {{"check onednn --filter relu", "Test one op of a shipped backend."},
       {"check kernels.py --set model=vit_b_16",
        "Test your own kernels, on a model's layers too."}}};
}

Command data_entry() {
  return {
      "data",
      "fetch NAME",
      "download a data set",
      "NAME is cifar10, cifar100, mnist or fashion_mnist. Scenarios then find it by that name.",
      data_command,
      {{{}, {"fetch"}}, {{Offered::data_sets}}},
      {{"out", "DIR", "where to keep it (default: the user's cache folder)", {{Offered::folders}}},
       {"mirror", "URL", "the folder to download from, instead of the usual site"},
       {"force", "", "download it although it is there"}},
      {{"data fetch cifar10", "Get the data that amp_cifar trains on."}}};
}

Command doctor_entry() {
  return {"doctor",
          "",
          "say what was found here, what is missing and what to install",
          "It looks at the CPU, each GPU, the plugins, Python, MPI and the data sets. The exit "
          "code is 1 only if no cell could be run and verified.",
          doctor_command,
          {},
          {{"json", "", "print JSON"}},
          {{"doctor", "Find out why a backend is unavailable."}}};
}

Command completion_entry() {
  return {"completion",
          "bash|zsh|fish",
          "print a shell's completion script",
          "An installation has these scripts where the shells look for them. Use this command "
          "for a build folder or a virtual environment.",
          completion_command,
          {{{}, {"bash", "zsh", "fish"}}},
          {},
          {{"completion bash >> ~/.bashrc", "Complete commands, options and names in bash."}}};
}

Command help_entry() {
  return {"help",
          "[COMMAND]",
          "explain a command",
          "It prints the same as the command's --help.",
          help_command,
          {{{Offered::commands}}},
          {{"man", "", "print the man page's source"}},
          {{"help compare", "Show the options of compare."},
           {"help --man | man -l -", "Read the man page without installing it."}}};
}

} // namespace

std::string Command::usage() const {
  return "bench-host " + name + (operands.empty() ? "" : " " + operands) + " [options]";
}

const Option* Command::option(const std::string& wanted) const {
  const auto found = std::ranges::find(options, wanted, &Option::name);
  return found != options.end() ? &*found : nullptr;
}

const std::vector<Command>& commands() {
  static const std::vector<Command> all = [] {
    std::vector<Command> table{run_entry(),      report_entry(),  compare_entry(),    list_entry(),
                               describe_entry(), predict_entry(), new_plugin_entry(), check_entry(),
                               data_entry(),     doctor_entry(),  completion_entry(), help_entry()};
    for (Command& command : table) {
      command.options.push_back({"plugin-dir",
                                 "DIR",
                                 "look for plugins here first; may be repeated",
                                 {{Offered::folders}}});
      command.options.push_back(
          {.name = "help", .value = "", .help = "explain this command", .letter = 'h'});
    }
    return table;
  }();
  return all;
}

const Command* find_command(const std::string& name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  return found != commands().end() ? &*found : nullptr;
}

Names command_names() {
  Names names;
  std::ranges::transform(commands(), std::back_inserter(names), &Command::name);
  return names;
}

} // namespace bh::host
