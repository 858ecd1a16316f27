#include "tomolith/tasks/batch_jobs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "tomolith/core/error.hpp"
#include "tomolith/io/file.hpp"

namespace tomolith {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_scans = 100'000;

fs::path without_last_slash(const fs::path& path) { return path.has_filename() ? path : path.parent_path(); }

/// A pattern is called after its folder, and a folder keeps any dots of its name.
std::map<std::string, std::string> placeholders(const fs::path& given) {
  fs::path scan = without_last_slash(given.lexically_normal());
  const bool is_pattern =
      !fs::exists(scan) && scan.filename().string().find_first_of("*?[") != std::string::npos;
  if (is_pattern) scan = scan.parent_path() / ".";
  const fs::path whole = without_last_slash(fs::absolute(scan).lexically_normal());
  fs::path name = whole.filename();
  const auto drop = [&](std::initializer_list<std::string_view> endings) {
    if (std::ranges::count(endings, io::extension_of(name)) > 0) name = name.stem();
  };
  drop({".gz", ".bz2", ".zarr"});
  if (!fs::is_directory(scan)) name = name.stem();
  drop({".ome"});
  return {{"{name}", name},
          {"{folder}", without_last_slash((scan / "..").lexically_normal())},
          {"{parent}", whole.parent_path().filename()}};
}

/// In one pass, so that a scan's own name stays text.
std::string filled_in(std::string_view pattern, const std::map<std::string, std::string>& values) {
  std::string text;
  while (!pattern.empty()) {
    const auto found =
        std::ranges::find_if(values, [&](const auto& each) { return pattern.starts_with(each.first); });
    text += found != values.end() ? found->second : pattern.substr(0, 1);
    pattern.remove_prefix(found != values.end() ? found->first.size() : 1);
  }
  return text;
}

std::vector<fs::path> files_written(const BatchJob& job) {
  std::vector<fs::path> files{job.output.path, job.page.report, job.recon.files.plot,
                              job.recon.solver.checkpoint};
  std::erase(files, fs::path());
  return files;
}

/// A folder gets a folder of slices for each scan.
fs::path output_pattern(std::span<const fs::path> scans, const fs::path& output) {
  if (names_each_scan(output)) return output;
  // Several images are more often one scan whose pattern the shell has spelt out.
  const std::string ending = io::extension_of(scans.front());
  const bool are_images = ending.starts_with(".tif") || ending == ".png";
  if (!are_images && (!output.has_extension() || fs::is_directory(output))) return output / "{name}" / "";
  throw InputError(
      fmt::format("'{}' is one argument too many (a pattern needs quotes); for a batch, put {{name}} into "
                  "the output, as in "
                  "-o 'volumes/{{name}}.tif'",
                  scans.back().string()));
}

}  // namespace

bool names_each_scan(const fs::path& output) {
  return filled_in(output.string(), {{"{name}", ""}, {"{folder}", ""}, {"{parent}", ""}}) != output.string();
}

std::vector<BatchJob> jobs_of(std::span<const fs::path> scans, const BatchOptions& options) {
  if (scans.empty() || scans.size() > most_scans)
    throw InputError(fmt::format("a batch takes from 1 to {} scans, not {}", most_scans, scans.size()));
  const fs::path pattern = output_pattern(scans, options.output.path);
  const auto place = [](const fs::path& path) {
    return without_last_slash(fs::weakly_canonical(fs::absolute(path)));
  };
  std::map<fs::path, std::string> uses;
  for (const fs::path& scan : scans) uses.emplace(place(scan), "a scan");

  std::vector<BatchJob> jobs;
  for (const fs::path& scan : scans) {
    BatchJob& job = jobs.emplace_back(BatchJob{options, scan});
    const auto values = placeholders(scan);
    job.output.path = filled_in(pattern.string(), values);
    for (const Options& declared : {Options(&job.input), Options(&job.recon), Options(&job.page)}) {
      for (const Option& option : declared.all()) {
        if (option.hint.find("FILE") != std::string::npos && names_each_scan(option.text()))
          option.parse(filled_in(option.text(), values));
      }
    }
    for (const fs::path& file : files_written(job)) {
      const auto [use, is_new] = uses.emplace(place(file), "written for " + scan.string());
      if (is_new) continue;
      throw InputError(
          fmt::format("{} would be written for {}, but is {}; tell them apart with {{name}} or {{parent}}",
                      file.string(), scan.string(), use->second));
    }
  }
  return jobs;
}

void create_folders(const BatchJob& job) {
  for (const fs::path& file : files_written(job)) {
    std::error_code failure;
    fs::create_directories(fs::absolute(without_last_slash(file)).parent_path(), failure);
    if (failure) io::fail_writing(file, failure.value());
  }
}

}  // namespace tomolith
