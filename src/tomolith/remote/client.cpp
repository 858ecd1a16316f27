#include "tomolith/remote/client.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "tomolith/core/error.hpp"
#include "tomolith/tasks/alignment_file.hpp"
#include "tomolith/tasks/catalogue/files.hpp"
#include "tomolith/tasks/output_stack.hpp"
#include "tomolith/tasks/run.hpp"
#include "tomolith/tasks/scan_files.hpp"
#include "tomolith/tasks/settings.hpp"

namespace tomolith {
namespace {

using catalogue::Chosen;
using Inputs = std::vector<std::pair<std::string, Chosen>>;
using Opener = std::function<std::shared_ptr<Writer>(const std::string&, const Items&)>;

/// Takes the job's results, and returns their writers once all are whole.
std::vector<std::shared_ptr<Writer>> take_results(remote::RemoteJob& job, const Opener& open,
                                                  Monitor& monitor) {
  std::map<std::string, Shape> shapes;
  std::map<std::string, std::shared_ptr<Writer>> writers;
  while (const std::optional<remote::Result> result = job.next(monitor)) {
    const auto& [stream, run, first, total, shape, type] = result->frames;
    if (result->items) {
      shapes[stream] = result->items->batch(result->items->count);
      writers[stream] = open(stream, *result->items);
    } else if (shapes[stream] == Shape{total, shape.y, shape.x} && type == DataType::float32) {
      writers[stream]->write(first, shape.z, result->samples.get());
    } else {
      throw Error(fmt::format("the daemon sent other frames for {} than it announced", stream));
    }
  }
  std::vector<std::shared_ptr<Writer>> list;
  list.reserve(writers.size());
  for (auto& [stream, writer] : writers) list.push_back(std::move(writer));
  return list;
}

/// One run, with a thread for each input.
ReconReport exchange(const std::filesystem::path& connection, remote::Request request, const Inputs& inputs,
                     const Opener& open, Monitor& monitor) {
  for (const auto& [name, chosen] : inputs) request.inputs.push_back(name);
  remote::RemoteJob job(connection, request);
  job.end(1);
  std::vector<std::future<void>> senders;
  senders.reserve(inputs.size());
  std::vector<std::shared_ptr<Writer>> writers;
  try {
    for (const auto& input : inputs) {
      senders.push_back(std::async(std::launch::async, [&] {
        const auto& [name, chosen] = input;
        try {
          job.send({.stream = name, .total = chosen.shape().z}, *chosen.stack, chosen.region);
        } catch (...) {
          job.cancel(std::current_exception());
        }
      }));
    }
    writers = take_results(job, open, monitor);
  } catch (...) {
    job.cancel();
    throw;
  }
  for (const std::shared_ptr<Writer>& writer : writers) writer->commit();
  return job.report();
}

}  // namespace

void RemoteOptions::declare(Options& options) {
  options.group("Resources");
  options.add("remote", connection, codec::text("FILE"),
              "Work on the daemon of this connection file, with its devices and memory");
}

void RemoteOptions::declare_files(Options& options) {
  options.add("remote-files", remote_files, codec::flag(),
              "read and write use the daemon's files too, within its root");
}

Report run_remotely(const Description& description, const RemoteOptions& options, bool overwrite,
                    const RemoteEnds& ends, Monitor& monitor) {
  catalogue::Files files{overwrite, monitor};
  remote::Request request{.outputs = ends.drains, .overwrite = overwrite};
  Inputs inputs;
  for (const auto& [name, stack] : ends.feeds) inputs.emplace_back(name, Chosen::all_of(stack));
  std::map<std::string, catalogue::Write> writes;
  Description sent;
  for (Description::Node node : description.nodes()) {
    const std::string name = fmt::format("{}-{}", node.task, sent.nodes().size());
    const bool is_local = !options.remote_files && (node.task == "read" || node.task == "write");
    if (is_local && node.task == "read") {
      catalogue::Read read;
      set_properties(node, Options(&read));
      inputs.emplace_back(name, read.open(files));
    } else if (is_local) {
      set_properties(node, Options(&writes[name]));
      request.outputs.push_back(name);
    }
    sent.add(is_local ? name : node.task, is_local ? Description::Properties{} : node.properties,
             node.inputs);
  }
  request.text = sent.json();
  Report report = exchange(
      options.connection, request, inputs,
      [&](const std::string& name, const Items& items) {
        if (writes.contains(name)) return writes[name].create(files, items);
        if (std::ranges::count(ends.drains, name) == 0)
          throw Error("the daemon sent a stream that was not asked for");
        return ends.open_drain(name, items);
      },
      monitor);
  report.shape = files.written;
  return report;
}

ReconReport reconstruct_remotely(const Scan& scan, const ReconOptions& given,
                                 const std::filesystem::path& connection,
                                 const std::function<std::shared_ptr<Writer>(const Items&)>& open,
                                 Monitor& monitor) {
  ReconOptions options = validated(given);
  const SolverFiles& files = options.files;
  if (!(files.start + files.truth + files.support + files.plot + options.solver.checkpoint).empty())
    throw InputError("--start, --truth, --support, --plot and --checkpoint do not go with --remote");
  for (const std::string& note : scan.notes) monitor.note(note);
  remote::Request request{.outputs = {"volume"}, .metadata = scan.metadata};
  if (options.known_alignment) request.text = to_json(*options.known_alignment);
  if (!options.alignment.empty() && !options.align)
    request.text =
        to_json(read_alignment(std::exchange(options.alignment, {}), scan.projections->info().shape));
  request.recon = changed_properties(options);
  Inputs inputs;
  for (const auto& [name, stack] :
       {std::pair("projections", scan.projections), {"flats", scan.flats}, {"darks", scan.darks}}) {
    if (stack) inputs.emplace_back(name, Chosen::all_of(stack));
  }
  Shape shape;
  ReconReport report = exchange(
      connection, request, inputs,
      [&](const std::string&, const Items& items) {
        shape = items.batch(items.count);
        return open(items);
      },
      monitor);
  report.shape = shape;
  return report;
}

ReconReport reconstruct_remotely(const Scan& scan, const ReconOptions& options,
                                 const std::filesystem::path& connection, const OutputOptions& output,
                                 Monitor& monitor) {
  require_apart_from(scan, {output.path});
  require_writable(output);
  std::shared_ptr<OutputStack> volume;
  const auto open = [&](const Items& items) {
    StackInfo info{items.batch(items.count), DataType::float32, items.metadata};
    ReconRequest(scan.path, scan.options, options, output.encoding).record(info);
    return volume = std::make_shared<OutputStack>(output, info, items.numbering, ResourceOptions(), monitor);
  };
  ReconReport report = reconstruct_remotely(scan, options, connection, open, monitor);
  if (volume) report.scaling = volume->scaling();
  return report;
}

}  // namespace tomolith
