#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "console.hpp"
#include "tomolith/core/options.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith::app {

using Json = nlohmann::ordered_json;

struct Arguments {
  std::filesystem::path input;
  std::filesystem::path data;
  OutputOptions output;
};

struct Result {
  Json json;
  std::string text;     ///< For standard output, in place of the JSON.
  std::string summary;  ///< The closing line.
};

struct Command {
  const char* name;
  const char* purpose;
  const char* example;
  const char* input;   ///< What its first positional argument is, or null.
  const char* output;  ///< What `-o` names, or null.
  const char* data;    ///< What its second positional argument is, or null.
  Options options;     ///< Bound to fields that `run` keeps alive.
  std::function<Result(const Arguments&, Console&)> run;
};

std::vector<Command> commands();

}  // namespace tomolith::app
