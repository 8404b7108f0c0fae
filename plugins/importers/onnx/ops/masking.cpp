// Finding out which keys a mask hides. Every library builds its masks in another way, so the ops
// are not matched but evaluated.
#include "importers/onnx/ops/attention.hpp"
#include "importers/onnx/ops/rules.hpp"

#include <bench_host/random.hpp>

#include <algorithm>

namespace bh::importer {
namespace {

/// The values of a term, for a mask that shows these keys of each sample.
struct Trial {
  std::vector<bool> shown;
  Constant result;
};

/// Whether the term hides just the keys that are not shown and, if `causal`, the later ones.
/// Libraries differ in what they do for a query that is left no key.
bool hides_exactly(const Trial& trial, MaskTerm::Use use, const View& scores, bool causal) {
  const Sizes dims = scores.dims();
  const Constant all = expanded(trial.result, dims);
  const std::size_t queries = dims.size() - 2;
  const std::int64_t keys = dims.back();
  const Factors lead = View{{}, picked(scores.factors, dim_range(0, queries))}.flattened();
  const auto batch = std::ranges::find_if(lead, &Factor::is_batch);
  const std::int64_t inner = batch != lead.end() ? size_of({batch + 1, lead.end()}) : 1;
  const std::int64_t samples = batch != lead.end() ? batch->size : 1;
  if (all.sizes != dims || (!trial.shown.empty() && std::ssize(trial.shown) != samples * keys)) {
    return false;
  }
  std::set<std::pair<std::int64_t, std::int64_t>> checked;
  for (std::int64_t index = 0; index < size_of(lead); ++index) {
    Constant matrix = all;
    for (std::int64_t rest = index; const std::size_t dim : dim_range(0, queries)) {
      const std::size_t from_end = queries - 1 - dim;
      matrix = sliced(matrix, from_end, rest % dims[from_end], 1);
      rest /= dims[from_end];
    }
    const std::int64_t first = trial.shown.empty() ? 0 : index / inner % samples * keys;
    if (!checked.emplace(matrix.offset, first).second) {
      continue;
    }
    const std::vector<float> values = matrix.floats();
    for (std::int64_t query = 0; query < dims[queries]; ++query) {
      bool sees_any = false;
      bool agrees = true;
      for (std::int64_t key = 0; key < keys; ++key) {
        const bool seen =
            (!causal || key <= query) && (trial.shown.empty() || trial.shown[first + key]);
        const float value = values[query * keys + key];
        sees_any |= seen;
        agrees &= use != MaskTerm::Use::added
                      ? seen == ((value != 0) == (use == MaskTerm::Use::hides_where_false))
                      : (seen ? value == 0 : hides(value));
      }
      if (sees_any && !agrees) {
        return false;
      }
    }
  }
  return true;
}

/// All keys, a random half of them, and the other half.
std::vector<Trial> trials_of(Translation& graph, const std::string& name, const Input& mask,
                             bool inverted) {
  std::vector<Trial> trials;
  for (const int round : {0, 1, 2}) {
    std::vector<bool> shown;
    std::vector<double> values;
    for (std::int64_t i = 0; i < count_of(mask.view.dims()); ++i) {
      const bool heads = (random_key(static_cast<std::uint64_t>(i), "mask") >> 20) % 2 != 0;
      shown.push_back(round == 0 || heads == (round == 1));
      values.push_back(shown.back() != inverted ? 1 : 0);
    }
    trials.push_back(
        {shown,
         evaluate(graph, name, {{mask.name, Constant(mask.view.dims(), values, mask.type)}})});
  }
  return trials;
}

std::optional<Masking> explained(const std::vector<Trial>& trials, const MaskTerm& term,
                                 const View& scores, const Input* mask) {
  for (const bool causal : {false, true}) {
    if (std::ranges::all_of(trials, [&](const Trial& trial) {
          // A bias that is still all zeros is trained nonetheless.
          const Origin& origin = trial.result.origin;
          return !origin.trained && !origin.derived &&
                 hides_exactly(trial, term.use, scores, causal);
        })) {
      return Masking{causal, mask};
    }
  }
  return std::nullopt;
}

std::optional<Masking> masking_of(Translation& graph, const MaskTerm& term, const View& scores) {
  const Value& value = graph.at(term.name);
  if (value.constant) {
    return explained({{{}, *value.constant}}, term, scores, nullptr);
  }
  const std::vector<const Input*> sources = sources_of(graph, term.name);
  // Tokens have a layer without weights only where they are compared with 0, the usual padding.
  if (sources.size() != 1 || sources[0]->kind == Input::Kind::values ||
      (value.activation ? value.activation->layer().reads_weights
                        : sources[0]->kind == Input::Kind::tokens)) {
    return std::nullopt;
  }
  const Input& mask = *sources[0];
  const auto masking =
      explained(trials_of(graph, term.name, mask, mask.inverted), term, scores, &mask);
  if (!masking && !mask.inverted && mask.kind == Input::Kind::mask &&
      explained(trials_of(graph, term.name, mask, true), term, scores, &mask)) {
    graph.to_invert.insert(mask.name);
  }
  return masking;
}

} // namespace

bool add_masking(Translation& graph, const MaskTerm& term, const View& scores, Masking& masking) {
  std::string key = term.name + " " + std::to_string(static_cast<int>(term.use));
  for (const Factors& factors : scores.factors) {
    for (const Factor& factor : factors) {
      key += (factor.is_batch() ? " batch " : " ") + std::to_string(factor.size);
    }
    key += ",";
  }
  const auto [entry, fresh] = graph.maskings.try_emplace(key);
  if (fresh) {
    try {
      entry->second = masking_of(graph, term, scores);
    } catch (const Refusal&) {
      return false;
    }
  }
  const std::optional<Masking>& found = entry->second;
  if (!found || (found->padding != nullptr && masking.padding != nullptr &&
                 found->padding != masking.padding)) {
    return false;
  }
  masking = {masking.causal || found->causal,
             masking.padding != nullptr ? masking.padding : found->padding};
  return true;
}

} // namespace bh::importer
