#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "console.hpp"
#include "tomolith/core/options.hpp"
#include "tomolith/core/ranks.hpp"
#include "tomolith/solve/summary.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith::app {

using Json = nlohmann::ordered_json;

struct Arguments {
  std::filesystem::path input;
  std::filesystem::path data;  ///< The second positional argument.
  std::vector<std::string> words;
  OutputOptions output;
  Ranks* ranks = &Ranks::alone();
};

struct Result {
  Json json;
  std::string text;         ///< For standard output, in place of the JSON.
  std::string summary;      ///< The closing line.
  bool has_failed = false;  ///< In a part, which the summary names.
};

struct Command {
  const char* name;
  const char* purpose;
  const char* example;
  const char* input;   ///< What its first positional argument is, or null.
  const char* output;  ///< What `-o` names, or null.
  const char* data;    ///< What its second positional argument is, or null.
  bool needs_output = true;
  const char* words;  ///< What any count of positional arguments are, or null.
  Options options;    ///< Bound to fields that `run` keeps alive.
  std::function<Result(const Arguments&, Console&)> run;
  bool joins_ranks = false;  ///< Under mpirun, its processes share one job.
};

inline constexpr const char* any_scan =
    "An HDF5, NeXus, TIFF, MRC, Zarr or raw file, a folder of images, or a pattern in quotes";
inline constexpr const char* any_stack =
    "A .tif, .h5, .mrc, .zarr, .mhd or .npy, or a folder for one TIFF per frame";

struct DatasetOption {
  std::string dataset;

  void declare(Options& options) {
    options.group("Input");
    options.add("dataset", dataset, codec::text("PATH"), "The array to read in a file of several");
  }
};

/// `run(arguments, console, fields...)` gets one of each option struct, as the user set them.
template <class... Fields, class Run>
Command bind(Command command, Run run) {
  const auto fields = std::make_shared<std::tuple<Fields...>>();
  std::apply([&](auto&... each) { (each.declare(command.options), ...); }, *fields);
  command.run = [fields, run](const Arguments& arguments, Console& console) {
    return std::apply([&](const auto&... each) { return run(arguments, console, each...); }, *fields);
  };
  return command;
}

/// "on cpu in 1.2 s (read 0.3 s, write 0.1 s)."
std::string where_and_when(const Report& report, const Console& console);

/// The result of a command that wrote its output.
Result written(const Report& report, const Arguments& arguments, const Console& console);

void add_summary(Result& result, const Summary& solver);

std::vector<Command> commands();

}  // namespace tomolith::app
