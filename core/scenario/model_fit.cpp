#include "scenario/model_fit.hpp"

#include "data/synthetic.hpp"
#include "scenario/param_groups.hpp"

#include <fmt/format.h>

namespace bh::host {
namespace {

std::string sample_text(const Shape& shape) {
  return fmt::format("{}x{}x{}", shape.c, shape.h, shape.w);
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
void require_data_fits(const Network& network, const Settings& settings) {
  const Location& where = settings.model.name.location;
  const char* need = network.inputs.size() > 1         ? "the model has several inputs"
                     : !network.targets.empty()        ? "the loss mse needs targets"
                     : network.labels_per_sample() > 1 ? "the model needs a label for each pixel"
                                                       : nullptr;
  if (settings.data.name != "synthetic" && need != nullptr) {
    where.fail(fmt::format("{} has images with one label each, but {}. Use synthetic data.",
                           settings.data.name, need));
  }
  if (settings.augment.value() &&
      (!network.takes_images() || !network.targets.empty() || network.labels_per_sample() > 1)) {
    where.fail("augment crops and mirrors images, and nothing else: no other input, no target and "
               "no pixel's label. Set it to false.");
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

ModelFit fit_model(const Model& model, const Settings& settings, std::int64_t train_count) {
  const Location& where = settings.model.name.location;
  if (settings.data.name != "synthetic" && model.input_type() != Input::Type::image) {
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
  require_data_fits(network, settings);
  require_task_fits(network, settings);
  require_recipe_fits(network, settings);

  const std::int64_t samples = share_of_samples(
      train_count > 0 ? train_count : synthetic_train_count(network), settings.ranks);
  if (const std::int64_t last = samples % settings.batch; settings.epochs > 0 && last > 0) {
    try {
      build(last);
    } catch (const InputError& error) {
      where.fail(fmt::format("in batches of {}, an epoch's last batch has only {} of its {} "
                             "samples, which is too few. Choose another batch. ({})",
                             settings.batch, last, samples, error.what()));
    }
  }
  return fit;
}

} // namespace bh::host
