#include "run.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/core/nearest.hpp"
#include "tomolith/remote/client.hpp"
#include "tomolith/remote/server.hpp"
#include "tomolith/tasks/run.hpp"

namespace tomolith::app {
namespace {

struct Remote : RemoteOptions {
  void declare(Options& options) {
    RemoteOptions::declare(options);
    declare_files(options);
  }
};

Result run_serve(const Arguments& arguments, Console& console, const ServeOptions& options) {
  serve(options, arguments.output.overwrite, console, [&](const std::string& address) {
    console.say(fmt::format("Listening on {}. Clients take --remote {}.", address, options.connection));
  });
  return {Json::object(), "", "Stopped."};
}

Result run(const Arguments& arguments, Console& console, const RunOptions& options, const Remote& remote) {
  if (remote.connection.empty() ? remote.remote_files : !options.trace.empty())
    throw InputError("--remote-files goes only with --remote, and --trace only without it");
  const std::vector<std::string>& words = arguments.words;
  if (words.empty()) throw InputError("run needs a launch line or a JSON file; see `tomolith run --help`");
  const Description description =
      words.size() == 1 ? Description::parse_or_read(words[0]) : Description::parse_words(words);
  const Report report = remote.connection.empty()
                            ? run_pipeline(description, options, arguments.output.overwrite, {}, console)
                            : run_remotely(description, remote, arguments.output.overwrite, {}, console);
  Result result = written(report, arguments, console);
  result.json.erase("output");
  result.summary =
      fmt::format("Ran {} tasks {}", description.nodes().size(), where_and_when(report, console));
  return result;
}

Result list_tasks(const Arguments& arguments, Console& /*console*/) {
  const Catalogue all = standard_tasks();
  std::vector<std::string> names;
  for (const TaskType& type : all) names.insert(names.end(), type.names.begin(), type.names.end());
  for (const std::string& word : arguments.words) {
    if (std::ranges::count(names, word) == 0)
      throw InputError(
          fmt::format("there is no task {} (the nearest is {})", word, Nearest(word, names).name));
  }
  Result result{{{"tasks", Json::array()}}};
  for (const TaskType& type : all) {
    if (!arguments.words.empty() &&
        std::ranges::find_first_of(type.names, arguments.words) == type.names.end())
      continue;
    Json task{{"name", type.names[0]},         {"aliases", std::span(type.names).subspan(1)},
              {"purpose", type.purpose},       {"inputs", type.inputs},
              {"has_output", type.has_output}, {"properties", Json::array()}};
    result.text += fmt::format("{}: {}\n", fmt::join(type.names, ", "), type.purpose);
    const Plugin plugin = type.make();
    for (const Option& option : plugin.options.all()) {
      const std::string usual = option.text();
      task["properties"].push_back({{"name", option.name}, {"help", option.help}, {"default", usual}});
      result.text +=
          fmt::format("    {:32} {}{}\n",
                      fmt::format("{}={}", option.name, option.hint.empty() ? "true|false" : option.hint),
                      option.help, usual.empty() ? "" : fmt::format(" (default: {})", usual));
    }
    result.json["tasks"].push_back(std::move(task));
  }
  return result;
}

}  // namespace

Command run_command() {
  return bind<RunOptions, Remote>(
      {.name = "run",
       .purpose = "Run a pipeline of tasks",
       .example = "run 'read path=proj/ ! bin size=2 ! write filename=binned.tif'",
       .words = "a launch line, or a file with one or with JSON"},
      run);
}

Command serve_command() {
  return bind<ServeOptions>(
      {"serve", "Take jobs from other programs or machines", "serve --connection daemon.json"}, run_serve);
}

Command tasks_command() {
  return bind<>({.name = "tasks",
                 .purpose = "List the tasks and their properties",
                 .example = "tasks read write",
                 .words = "only these"},
                list_tasks);
}

}  // namespace tomolith::app
