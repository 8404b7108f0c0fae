// The program's file readers, as the fuzzer and the tests of its finds call them.
#pragma once

#include <string>

namespace bh::host::test {

/// Gives `bytes` to the reader "scenario", "model", "cifar", "idx" or "results", and uses the
/// result as the program would. A refusal is fine. Any other exception is a fault, and passes
/// through.
void feed_reader(const std::string& reader, const std::string& bytes);

} // namespace bh::host::test
