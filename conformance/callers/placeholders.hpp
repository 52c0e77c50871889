// The placeholders in a client's commands: {endpoint}, {bucket}, {key} and {file}.
#pragma once

#include <string>
#include <string_view>

#include "io/process.hpp"

namespace objwire::run {

/// Replaces each placeholder with a reference to a shell variable, quoted to suit the place where it stands. The shell
/// never reads a variable's value as code, so a value may hold any character but NUL.
///
/// Throws io::Error if a placeholder is missing, or a quote is not closed. Its message starts with `name`.
std::string with_variables(std::string_view command, std::string_view name);

/// The shell variables that stand for the placeholders.
io::Environment placeholder_variables(const std::string& endpoint, const std::string& bucket, const std::string& key,
                                      const std::string& file);

}  // namespace objwire::run
