// Running a model on arrays from files, with its own or its initial weights.
#pragma once

#include "sweep/job.hpp"

namespace bh::host {

/// `files` are those of the inputs, and then that of the first output. Returns the files of all the
/// outputs. Throws InputError if the inputs do not fit the model.
Names check_prediction(const Settings& settings, const Names& files);

/// The job's `prediction` has the files. Its cell's task is inference, and its shape the arrays'.
void predict(const Job& job);

/// Where each of the array's elements lies among the tensor's values, which are channels-last.
std::vector<std::int64_t> places_in(const Shape& shape, const FileArray& array);

} // namespace bh::host
