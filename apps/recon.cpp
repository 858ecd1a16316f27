#include "recon.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tomolith/core/error.hpp"
#include "tomolith/remote/client.hpp"
#include "tomolith/tasks/batch.hpp"
#include "tomolith/tasks/run.hpp"

namespace tomolith::app {
namespace {

using Status = BatchItem::Status;

struct CommandOptions {
  bool prints = false;
  std::string like;  ///< It is applied with the config.

  void declare(Options& options) {
    options.group("Output");
    options.add("print-pipeline", prints, codec::flag(), "Only print this job as a graph for `tomolith run`");
    options.group("Input");
    options.add("like", like, codec::text("VOLUME"),
                "Take the options that made this volume; flags override them");
  }
};

Result reconstructed(const ReconReport& report, const Arguments& arguments, const Console& console) {
  Result result = written(report, arguments, console);
  result.json["center"] = report.center;
  result.json["repaired"] = report.repaired;
  if (report.solver) add_summary(result, *report.solver);
  return result;
}

Json json_of(const BatchItem& item, const Console& console) {
  Json json{
      {"scan", item.scan.string()}, {"output", item.output.string()}, {"status", to_string(item.status)}};
  if (item.status == Status::failed) {
    json["error"] = item.error;
    return json;
  }
  const Json whole = reconstructed(item.report, {.output = {item.output}}, console).json;
  json["shape"] = whole["shape"];
  json["center"] = whole["center"];
  if (item.status == Status::kept) return json;
  json.update(whole);
  json.update(
      {{"seconds", item.seconds}, {"notes", item.remarks.notes}, {"warnings", item.remarks.warnings}});
  return json;
}

std::string line_of(const BatchItem& item) {
  const std::string output = item.output.string();
  if (item.status == Status::failed) return fmt::format("tomolith: {}: {}", item.scan.string(), item.error);
  if (item.status == Status::kept) return fmt::format("Kept {}.", output);
  const std::vector<std::string>& notes = item.remarks.notes;
  return fmt::format("Wrote {}, {}, in {}.{}", output, to_string(item.report.shape),
                     format_seconds(item.seconds),
                     notes.empty() ? "" : fmt::format(" Assumed: {}.", fmt::join(notes, "; ")));
}

Result run_batch(const Arguments& arguments, Console& console, const BatchOptions& options) {
  std::vector<std::filesystem::path> scans{arguments.input};
  scans.insert(scans.end(), arguments.words.begin(), arguments.words.end());
  const std::vector<BatchItem> items = reconstruct_batch(scans, options, console, [&](const BatchItem& item) {
    console.say(line_of(item), item.status == Status::failed);
  });
  const auto count = [&](Status status) { return std::ranges::count(items, status, &BatchItem::status); };
  Result result{.has_failed = count(Status::failed) > 0};
  for (const BatchItem& item : items) result.json["scans"].push_back(json_of(item, console));
  result.summary = fmt::format("{} made, {} kept and {} failed, in {}.", count(Status::made),
                               count(Status::kept), count(Status::failed), format_seconds(console.seconds()));
  return result;
}

Result run_recon(const Arguments& arguments, Console& console, const ScanOptions& input, ReconOptions options,
                 const EncodingOptions& encoding, const PageOptions& page, const SharingOptions& sharing,
                 const CommandOptions& command, const RemoteOptions& remote) {
  const OutputOptions output{arguments.output.path, arguments.output.overwrite, encoding};
  if (!remote.connection.empty() && arguments.ranks->size() > 1)
    throw InputError("--remote sends the job to one daemon; start it without mpirun");
  options.resources.join(*arguments.ranks);
  if (!arguments.words.empty() || names_each_scan(output.path)) {
    if (command.prints || !remote.connection.empty())
      throw InputError("--print-pipeline and --remote take one scan, not a batch");
    return run_batch(arguments, console, {input, options, page, sharing, output});
  }
  if (sharing.share_center || sharing.share_range)
    throw InputError("--share-center and --share-range apply only to a batch of scans");
  if (command.prints) {
    if (!page.report.empty()) throw InputError("a pipeline writes no --report");
    const std::string graph = recon_pipeline(arguments.input, input, options, output).json();
    return {Json::parse(graph), graph};
  }
  const Scan scan = open_scan(arguments.input, input);
  const auto make = [&](Monitor& monitor) {
    return remote.connection.empty()
               ? reconstruct(scan, options, output, monitor)
               : reconstruct_remotely(scan, options, remote.connection, output, monitor);
  };
  return reconstructed(with_page(page, scan, options, output, console, make), arguments, console);
}

}  // namespace

Command recon_command() {
  return bind<ScanOptions, ReconOptions, EncodingOptions, PageOptions, SharingOptions, CommandOptions,
              RemoteOptions>({.name = "recon",
                              .purpose = "Reconstruct a scan as a volume",
                              .example = "recon scan.h5 -o volume.tif",
                              .input = any_scan,
                              .output = any_stack,
                              .words = "further scans, with {name} in the output"},
                             run_recon);
}

}  // namespace tomolith::app
