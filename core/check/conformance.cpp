#include "check/conformance.hpp"

#include "base/child.hpp"
#include "base/json.hpp"
#include "check/cases.hpp"

namespace bh::host {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckRequest, file, kind, plugin_dirs, sets, gpu, gpu_index)

namespace {

Json receive_from(Child& child) {
  constexpr int most_seconds = 600;
  const auto line = child.receive(most_seconds);
  return line ? Json::parse(*line)
              : Json{{"status", BH_FAILED}, {"reason", "the process " + child.wait()}};
}

/// Returns the names of the cases.
Names start_checking(std::optional<Child>& child, const CheckRequest& request) {
  child.emplace("check").channel().send(to_line(nlohmann::json(request)));
  const Json answer = receive_from(*child);
  if (!answer.contains("cases")) {
    throw InputError(request.file + " cannot be checked: " + answer["reason"].get<std::string>());
  }
  return answer["cases"];
}

Json outcome(const std::function<void()>& body) {
  bh_error error{};
  const bh_status status = guard(&error, body);
  return {{"status", status}, {"reason", error.text}};
}

} // namespace

std::vector<CaseResult>
run_conformance(const CheckRequest& request,
                const std::function<std::vector<std::size_t>(const Names&)>& choose) {
  std::optional<Child> child;
  const Names names = start_checking(child, request);
  std::vector<CaseResult> results;
  for (const std::size_t index : choose(names)) {
    if (!child) {
      start_checking(child, request);
    }
    child->channel().send(std::to_string(index));
    const Json answer = receive_from(*child);
    results.push_back({names[index], answer["status"], answer["reason"]});
    if (answer["status"] != BH_OK && answer["status"] != BH_UNSUPPORTED) {
      child.reset(); // The fault may have spoilt its memory, or its GPU's context.
    }
  }
  return results;
}

void serve_check(Channel& channel) {
  std::optional<PluginUnderTest> tested;
  std::vector<Case> cases;
  Json greeting = outcome([&] {
    tested.emplace(nlohmann::json::parse(channel.receive().value_or("")).get<CheckRequest>());
    cases = cases_for(*tested);
  });
  for (const Case& one : cases) {
    greeting["cases"].push_back(one.name);
  }
  channel.send(to_line(greeting));
  while (const auto index = channel.receive()) {
    channel.send(to_line(outcome(cases.at(std::stoul(*index)).run)));
  }
}

} // namespace bh::host
