#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <fstream>

#include "commands.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/core/json_limits.hpp"
#include "tomolith/core/version.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/text_list.hpp"
#include "tomolith/mpi/world.hpp"
#include "tomolith/tasks/settings.hpp"

namespace tomolith::app {
namespace {

constexpr int failure = 1;
constexpr int misuse = 2;

/// The options that every command has.
struct General {
  Arguments arguments;
  ResourceOptions resources;  ///< So that a script can give them to any command.
  std::string config;
  bool json = false;
  bool quiet = false;

  void add_to(Command& command) {
    Options& options = command.options;
    resources.declare(options);
    options.group("General");
    options.add("overwrite", arguments.output.overwrite, codec::flag(), "Replace an existing output");
    options.add("config", config, codec::text("FILE"), "Options as a JSON object, which flags override");
    options.add("json", json, codec::flag(), "Print the result as one JSON object");
    options.add("quiet", quiet, codec::flag(), "Print only warnings and errors");
  }
};

using Flags = std::vector<std::pair<std::string, std::string>>;

void describe(CLI::App& parser, const Command& command, Arguments& arguments, Flags& flags) {
  parser.footer(fmt::format("Example:\n  tomolith {}", command.example))->allow_extras();
  if (command.input != nullptr) parser.add_option("input", arguments.input, command.input)->type_name("");
  if (command.data != nullptr) parser.add_option("data", arguments.data, command.data)->type_name("");
  // These are taken from the extras, since CLI11 would read "[a,b]" as a list.
  if (command.words != nullptr)
    parser.description(fmt::format("{}. Arguments: {}", command.purpose, command.words));
  if (command.output != nullptr)
    parser.add_option("-o,--output", arguments.output.path, command.output)->type_name("PATH");
  for (const Option& option : command.options.all()) {
    std::string names = "--" + option.name;
    for (const std::string& alias : option.aliases) names += ",--" + alias;
    const auto keep = [&flags, &option](const std::string& text) { flags.emplace_back(option.name, text); };
    const std::string usual =
        option.hint.empty() || option.text().empty() ? "" : fmt::format(" (default: {})", option.text());
    CLI::Option* flag =
        option.hint.empty()
            ? parser.add_flag_function(
                  names, [keep](std::int64_t count) { keep(count > 0 ? "true" : "false"); }, option.help)
            : parser.add_option_function<std::string>(names, keep, option.help + usual)
                  ->type_name(option.hint);
    flag->group(option.group)->take_last();
  }
}

void read_config(const std::string& path, const Options& options) {
  std::ifstream file(path);
  if (!file) throw FileError(fmt::format("cannot read the config {}: {}", path, std::strerror(errno)));
  try {
    const std::string text(std::istreambuf_iterator<char>(file), {});
    const Json config = Json::parse(within_json_limits(text), nullptr, true, true);
    if (!config.is_object()) throw InputError("it must be a JSON object, such as {\"center\": 295.75}");
    for (const auto& [name, value] : config.items()) {
      if (!value.is_null()) options.set(name, value.is_string() ? value.get<std::string>() : value.dump());
    }
  } catch (const std::exception& error) {
    throw InputError(fmt::format("in the config {}: {}", path, error.what()));
  }
}

void read_settings(const std::string& volume, const Options& options) {
  const Settings settings = options_that_made(volume);
  try {
    for (const auto& [name, text] : settings) options.set(name, text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("in the settings of {}: {}", volume, error.what()));
  }
}

void check_arguments(const CLI::App& parser, const Command& command, const Arguments& arguments) {
  const std::string help = fmt::format("see `tomolith {} --help`", command.name);
  const std::vector<std::string> extras = parser.remaining(true);
  const auto flag =
      std::ranges::find_if(extras, [](const std::string& word) { return word.starts_with('-'); });
  if (flag != extras.end()) {
    const std::string name = flag->substr(0, flag->find('='));
    throw InputError(
        fmt::format("{} has no option {}{}; {}", command.name, name,
                    command.options.suggestion(name.substr(std::min<std::size_t>(2, name.size()))), help));
  }
  if (!extras.empty() && command.words == nullptr)
    throw InputError(
        fmt::format("'{}' is one argument too many (a pattern needs quotes); {}", extras.front(), help));
  if (command.input != nullptr && arguments.input.empty())
    throw InputError(fmt::format("{} needs an input; {}", command.name, help));
  if (command.data != nullptr && arguments.data.empty())
    throw InputError(fmt::format("{} needs two inputs; {}", command.name, help));
  if (command.output != nullptr && command.needs_output && arguments.output.path.empty())
    throw InputError(fmt::format("{} needs an output, as in -o FILE; {}", command.name, help));
  io::require_distinct({arguments.input, arguments.data}, {arguments.output.path});
}

/// Only the first rank has a result, and it shows the others' warnings.
Result run_on_ranks(const Command& command, Arguments arguments, Console& console) {
  Result result;
  mpi::run(console, [&](Ranks& ranks) {
    arguments.ranks = &ranks;
    if (!ranks.is_first()) console.mute();
    const std::string job =
        fmt::format("{} {} -o {}", command.name, arguments.input.string(), arguments.output.path.string());
    if (const std::string first = ranks.broadcast(job); first != job)
      throw InputError(fmt::format("the ranks share one job, but got both '{}' and '{}'", first, job));
    Result own = command.run(arguments, console);
    for (const std::string& lines : ranks.collect(fmt::format("{}", fmt::join(console.warnings(), "\n")))) {
      for (const std::string_view warning : io::split(ranks.size() > 1 ? lines : std::string_view(), "\n"))
        console.warn(warning);
    }
    own.json["ranks"] = ranks.size();
    if (ranks.is_first()) result = std::move(own);
  });
  return result;
}

int run(const Command& command, const General& general) {
  Console console(general.quiet);
  Result result = command.joins_ranks ? run_on_ranks(command, general.arguments, console)
                                      : command.run(general.arguments, console);
  if (command.joins_ranks && result.json.is_null()) return 0;
  console.close(result.summary);
  if (general.json) {
    result.json["seconds"] = console.seconds();
    result.json.emplace("notes", console.notes());
    result.json["warnings"] = console.warnings();
    result.text = result.json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  }
  fmt::print("{}", result.text);
  return result.has_failed ? failure : 0;
}

int parse_and_run(int count, char** words) {
  CLI::App parser("Tomolith takes a tomographic scan from the detector's files to a volume.", "tomolith");
  parser.set_version_flag("--version", fmt::format("tomolith {}", version()));
  parser.require_subcommand(0, 1)->allow_extras()->footer(
      "`tomolith COMMAND --help` lists a command's options.");
  parser.get_formatter()->column_width(36);
  std::vector<Command> all = commands();
  General general;
  Flags flags;
  for (Command& command : all) {
    general.add_to(command);
    describe(*parser.add_subcommand(command.name, command.purpose)->group("Commands"), command,
             general.arguments, flags);
  }
  try {
    parser.parse(count, words);
  } catch (const CLI::Success& request) {
    return parser.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see --help", error.what()));
  }
  if (!parser.remaining().empty())
    throw InputError(
        fmt::format("there is no command '{}'; see `tomolith --help`", parser.remaining().front()));

  for (const Command& command : all) {
    if (!parser.got_subcommand(command.name)) continue;
    check_arguments(*parser.get_subcommand(command.name), command, general.arguments);
    general.arguments.words = parser.remaining(true);
    for (const auto& [name, text] : flags) {
      if (name == "like") read_settings(text, command.options);
    }
    for (const auto& [name, text] : flags) {
      if (name == "config") read_config(text, command.options);
    }
    for (const auto& [name, text] : flags) command.options.set(name, text);
    return run(command, general);
  }
  fmt::print(stderr, "{}", parser.help());
  return misuse;
}

int complain(const char* message, int status) {
  std::fprintf(stderr, "tomolith: %s\n", message);
  return status;
}

}  // namespace
}  // namespace tomolith::app

int main(int count, char** words) {
  using namespace tomolith;
  try {
    return app::parse_and_run(count, words);
  } catch (const Abandoned&) {
    return 0;  // The rank that failed gives the message and the job's status.
  } catch (const Cancelled&) {
    return app::complain("interrupted; no output was kept", 128 + app::Console::signal());
  } catch (const InputError& error) {
    return app::complain(error.what(), app::misuse);
  } catch (const std::bad_alloc&) {
    return app::complain("out of memory; lower --memory or make the job smaller", app::failure);
  } catch (const std::exception& error) {
    return app::complain(error.what(), app::failure);
  }
}
