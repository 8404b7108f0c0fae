#include "scenario/model_fit.hpp"

#include "data/packed_set.hpp"
#include "data/synthetic.hpp"
#include "scenario/param_groups.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bh::host {
namespace {

std::string sample_text(const Shape& shape) {
  return fmt::format("{}x{}x{}", shape.c, shape.h, shape.w);
}

std::string data_title(const Settings& settings) {
  return settings.data.is_users_own() ? settings.data.path.string() : settings.data.name;
}

/// Whether the first output has, for each token of the first input, a score for each word.
bool scores_vocabulary(const Network& network) {
  const Shape& tokens = network.tensor(network.input).shape;
  const std::int64_t vocabulary = network.inputs[0].vocabulary;
  return network.tensor(network.output).shape == Shape{tokens.n, vocabulary, tokens.h, tokens.w};
}

ModelFit choose_loss(const Network& network, const Settings& settings) {
  ModelFit fit{settings.loss, settings.classes};
  if (!settings.has_backward() || fit.loss != "cross_entropy") {
    return fit;
  }
  const Tensor& scores = network.tensor(network.output);
  if (!fit.classes && scores.shape.c > 1 && (settings.names_loss || scores_vocabulary(network))) {
    fit.classes = read_classes({.kind = Value::Kind::scalar,
                                .text = std::to_string(scores.shape.c),
                                .key = "classes",
                                .location = settings.model.name.location});
  }
  if (fit.classes == scores.shape.c) {
    if (network.outputs.size() > 1) {
      fit.notes.push_back(fmt::format("cross entropy scores its first output, {}, so what only the "
                                      "others need is left out. \"loss: mse\" covers them all.",
                                      scores.name));
    }
  } else if (settings.names_loss || settings.data.name != "synthetic") {
    settings.model.name.location.fail(fmt::format(
        "the model ends in {} values, but cross entropy needs a channel for each of {} classes. "
        "End it with \"linear: {{out: classes}}\", or use \"loss: {}\".",
        sample_text(scores.shape), fit.classes ? std::to_string(*fit.classes) : "two or more",
        settings.data.name == "synthetic" ? "mse" : "sum"));
  } else {
    fit.loss = "mse";
    fit.notes.push_back(fmt::format(
        "it ends in {} values, which are not scores of {}classes, so the loss is mse, against "
        "synthetic targets.",
        sample_text(scores.shape), fit.classes ? fmt::format("its {} ", *fit.classes) : ""));
  }
  return fit;
}

/// `network` has its loss, if the task has one.
void require_data_fits(const Network& network, const Settings& settings, const SetFacts* data) {
  const Location& where = settings.model.name.location;
  const bool is_text = data != nullptr && data->kind == SampleKind::text;
  const bool labels_fit = network.labels < 0 ||
                          network.labels_per_sample() == (is_text ? data->sample().elements() : 1);
  const char* need = network.inputs.size() > 1  ? "the model has several inputs"
                     : !network.targets.empty() ? "the loss mse needs targets"
                     : labels_fit               ? nullptr
                     : is_text                  ? "the model does not score each token"
                     : network.inputs[0].type == Input::Type::tokens
                         ? "the model needs a label for each token"
                         : "the model needs a label for each pixel";
  if (settings.data.name != "synthetic" && need != nullptr) {
    where.fail(fmt::format(
        "{} has {}, but {}. Use synthetic data.", data_title(settings),
        is_text ? "tokens whose labels are the next ones" : "samples with one label each", need));
  }
  if (data == nullptr || data->largest_token < 0) {
    return;
  }
  std::int64_t vocabulary = network.inputs[0].vocabulary;
  if (is_text && network.labels >= 0) {
    vocabulary = std::min(vocabulary, network.tensor(network.output).shape.c);
  }
  if (data->largest_token >= vocabulary) {
    throw InputError(fmt::format("{} has the id {}, but the vocabulary of {} is 0 to {}.",
                                 data->place_of_largest, data->largest_token,
                                 settings.model.name.text, vocabulary - 1));
  }
}

void require_augment_fits(const Network& network, const Settings& settings) {
  const Location& where = settings.model.name.location;
  const Shape& image = network.tensor(network.input).shape;
  const Augment& augment = settings.augment.value();
  if ((augment || settings.test_views > 1) && settings.data.options.type == "values") {
    where.fail(fmt::format("augment and test_views take images of bytes, but {} is fed as floats.",
                           data_title(settings)));
  }
  const bool has_one_label = network.targets.empty() && network.labels_per_sample() <= 1;
  if (augment && (!network.takes_images() || !has_one_label)) {
    where.fail("augment crops and mirrors images, and nothing else: no other input, no target and "
               "no pixel's label. Set it to false.");
  }
  if (settings.test_views > 1 &&
      (!network.takes_images() || !has_one_label || network.inputs.size() > 1)) {
    where.fail("test_views needs a model that takes only an image, and gives it one label.");
  }
  const std::int64_t reflected =
      std::max(augment.reflects ? augment.padding : 0, settings.test_views > 2 ? 1 : 0);
  if (reflected > 0 && reflected >= std::min(image.h, image.w)) {
    where.fail(fmt::format("a reflected border of {} needs images larger than {} x {}.", reflected,
                           image.h, image.w));
  }
}

void require_normalisation_fits(const Network& network, const Settings& settings) {
  const SetOptions& given = settings.data.options;
  const std::int64_t channels = network.tensor(network.input).shape.c;
  const bool of_pixels = network.takes_images() && given.type != "values";
  for (const std::vector<double>* values : {&given.mean, &given.deviation}) {
    if (!values->empty() && !of_pixels &&
        (!settings.data.is_users_own() || network.inputs[0].type == Input::Type::tokens)) {
      throw InputError("data: a mean and a deviation are for images, or arrays of values.");
    }
    if (values->size() > 1 && std::ssize(*values) != channels) {
      throw InputError(fmt::format("data: {} has {} values, but the input has {} channel{}.",
                                   *values, values->size(), channels, channels > 1 ? "s" : ""));
    }
    if (of_pixels && std::ranges::any_of(*values, [](double value) { return value > 1; })) {
      throw InputError(fmt::format("data: the mean and the deviation are those of pixel / 255, so "
                                   "divide {} by 255.",
                                   *values));
    }
  }
}

void require_task_fits(const Network& network, const Settings& settings) {
  const Location& where = settings.model.name.location;
  if (settings.input_grad && network.inputs[0].type == Input::Type::tokens) {
    where.fail("tokens have no gradient to give input_grad.");
  }
  if (settings.has_backward() && count_parameters(network) == 0 &&
      (settings.task == "train" || !settings.input_grad)) {
    where.fail("the model has no parameters to train.");
  }
  if (settings.epochs > 0 && settings.target_accuracy && network.labels < 0) {
    where.fail("the loss mse has no accuracy to give target_accuracy.");
  }
}

} // namespace

std::int64_t last_batch_size(std::int64_t samples, std::int64_t batch,
                             const std::function<Network(std::int64_t)>& build) {
  const std::int64_t rest = (samples - 1) % batch + 1;
  if (rest == 1 && batch > 1 && samples > 1) {
    try {
      build(1);
    } catch (const InputError&) {
      return batch + 1;
    }
  }
  return rest;
}

ModelFit fit_model(const Model& model, const Settings& settings, const SetFacts* data) {
  const Location& where = settings.model.name.location;
  if (settings.data.name != "synthetic" && !settings.data.is_users_own() &&
      model.input_type() != Input::Type::image) {
    where.fail(fmt::format("{} has images, but the model takes {}. Use synthetic data.",
                           settings.data.name, name_of(model.input_type())));
  }
  Shape shape = sample_shape(model.input_type(), settings.input.value(), where);
  const auto build = [&](std::int64_t batch) {
    shape.n = batch;
    return model.build(shape, settings.classes.value_or(0), settings.task != "inference");
  };
  Network network = build(settings.batch);
  ModelFit fit = choose_loss(network, settings);
  if (settings.has_backward()) {
    network = add_loss(std::move(network), loss_named(fit.loss));
  }
  require_data_fits(network, settings, data);
  require_augment_fits(network, settings);
  require_normalisation_fits(network, settings);
  require_task_fits(network, settings);
  require_recipe_fits(network, settings);

  const std::int64_t samples = share_of_samples(
      data != nullptr ? data->train_count : synthetic_train_count(network), settings.ranks);
  if (const std::int64_t last = samples % settings.batch; settings.epochs > 0 && last > 0) {
    try {
      build(last_batch_size(samples, settings.batch, build));
    } catch (const InputError& error) {
      where.fail(fmt::format("in batches of {}, an epoch's last batch has only {} of its {} "
                             "samples, which is too few. Choose another batch. ({})",
                             settings.batch, last, samples, error.what()));
    }
  }
  return fit;
}

} // namespace bh::host
