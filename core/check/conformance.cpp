#include "check/conformance.hpp"

#include "base/child.hpp"
#include "check/cases.hpp"

namespace bh::host {

namespace {

/// The child's answer to the request, which names the cases, or to the index of a case.
struct CheckReply {
  bh_status status = BH_OK;
  std::string reason;
  Names cases = {};
  BH_FIELDS(status, reason, cases)
};

CheckReply receive_from(Child& child) {
  constexpr int most_seconds = 600;
  const auto line = child.receive(most_seconds);
  return line ? read_message<CheckReply>(*line)
              : CheckReply{BH_FAILED, "the process " + child.wait()};
}

/// Returns the names of the cases.
Names start_checking(std::optional<Child>& child, const CheckRequest& request) {
  child.emplace("check", request.preload).channel().send(write_json(request));
  const CheckReply reply = receive_from(*child);
  if (reply.cases.empty()) {
    throw InputError("it cannot be checked: " + reply.reason);
  }
  return reply.cases;
}

CheckReply outcome(const std::function<void()>& body) {
  bh_error error{};
  const bh_status status = guard(&error, body);
  return {status, error.text};
}

} // namespace

std::vector<CaseResult>
run_conformance(const CheckRequest& request,
                const std::function<std::vector<std::size_t>(const Names&)>& choose,
                Progress& progress) {
  std::optional<Child> child;
  const Names names = start_checking(child, request);
  std::vector<CaseResult> results;
  const std::vector<std::size_t> chosen = choose(names);
  for (const std::size_t index : chosen) {
    progress.update(names[index].substr(0, names[index].find('/')),
                    static_cast<double>(results.size()), static_cast<double>(chosen.size()));
    if (!child) {
      start_checking(child, request);
    }
    child->channel().send(std::to_string(index));
    const CheckReply reply = receive_from(*child);
    results.push_back({names[index], reply.status, reply.reason});
    if (reply.status != BH_OK && reply.status != BH_UNSUPPORTED) {
      child.reset(); // The fault may have corrupted its memory, or its GPU's context.
    }
  }
  return results;
}

void serve_check(Channel& channel) {
  std::optional<PluginUnderTest> tested;
  std::vector<Case> cases;
  CheckReply greeting = outcome([&] {
    tested.emplace(read_message<CheckRequest>(channel.receive().value_or("")));
    cases = cases_for(*tested);
  });
  for (const Case& one : cases) {
    greeting.cases.push_back(one.name);
  }
  channel.send(write_json(greeting));
  while (const auto index = channel.receive()) {
    channel.send(write_json(outcome(cases.at(std::stoul(*index)).run)));
  }
}

} // namespace bh::host
