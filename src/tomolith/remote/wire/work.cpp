#include "tomolith/remote/wire/work.hpp"

#include <algorithm>
#include <cstring>

#include "tomolith/core/error.hpp"
#include "tomolith/correct/flat_field.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/tasks/alignment_file.hpp"
#include "tomolith/tasks/ordered_writer.hpp"
#include "tomolith/tasks/placement.hpp"
#include "tomolith/tasks/recon.hpp"
#include "tomolith/tasks/stored_stack.hpp"

namespace tomolith::remote {
namespace {

/// Calls `use(first, count, samples)` for each message of a stream in a run.
void receive(Job& job, const Frames& opening,
             const std::function<void(Index, Index, const std::byte*)>& use) {
  for (Index first = 0; first < opening.total;) {
    Message message = job.take(opening, first);
    const Index count = message.frames().shape.z;
    use(first, count, message.payload().data());
    first += count;
  }
}

TaskType source_of(Job& job, const Frames& opening) {
  const Items items{{1, opening.shape.y, opening.shape.x}, opening.total};
  const Index frame_bytes = items.shape.size() * size_of(opening.type);
  const auto task = [=, &job](Ports& ports, Index batch) {
    Batcher batcher(ports, items, batch);
    Array<std::byte> counts;
    receive(job, opening, [&](Index, Index count, const std::byte* samples) {
      batcher.put(count, [&](Index first, const View<float>& part) {
        if (opening.type == DataType::float32)
          return upload(samples + first * frame_bytes, part.as<std::byte>());
        const View<std::byte> raw =
            counts.reserve(ports.device(), {part.shape().z, items.shape.y, 2 * items.shape.x});
        upload(samples + first * frame_bytes, raw);
        correct_projections({raw, DataType::uint16}, Values::linear, false, {}, {}, part);
      });
    });
  };
  return task_type({{opening.stream}, "The client's frames", 0},
                   [=](NoProperties, std::span<const Items>) { return Stage{.out = items, .task = task}; });
}

/// Announces a stream of results, and returns what sends its frames.
std::shared_ptr<Writer> sender_of(Job& job, const std::string& stream, Index run, const Items& items) {
  const Frames whole{stream, run, 0, items.count * items.shape.z, items.batch(1)};
  if (whole.total > INT32_MAX || items.shape.frame_size() * Index{sizeof(float)} > largest_payload)
    throw InputError("the result has too many frames, or too large ones, to be sent");
  Json head = to_json(items);
  head.update({{"type", "output"}, {"stream", stream}, {"run", run}});
  job.send(std::move(head));
  return std::make_shared<OrderedWriter>(
      job, [whole, &job](Index first, Index count, const std::byte* samples) {
        Frames part = whole;
        for (part.first = first; part.first < first + count;
             part.first += part.shape.z, samples += part.bytes()) {
          part.shape.z = std::min(whole.usual_count(), first + count - part.first);
          job.send(head_of("result", part), part.bytes(),
                   [&](std::byte* payload) { std::memcpy(payload, samples, part.bytes()); });
        }
      });
}

Json done_head(const Report& report) {
  Json head{{"type", "done"}, {"device", report.device}, {"timings", Json::array()}};
  for (const Timing& timing : report.timings) head["timings"].push_back({timing.name, timing.seconds});
  return head;
}

void run_graph(Job& job, const RunOptions& options) {
  const Json& request = job.request().head();
  const Description description = Description::parse(job.request().text());
  const std::vector<std::string> outputs = request.at("outputs");
  Report report;

  for (Index run = 0; const auto openings = job.await_run(run); ++run) {
    if (openings->empty() && run > 0) throw InputError("a graph without inputs runs once");

    Catalogue own;
    for (const Frames& opening : *openings) own.push_back(source_of(job, opening));
    for (const std::string& name : outputs)
      own.push_back(drain_task(
          name, [&job, name, run](const Items& items) { return sender_of(job, name, run, items); }));
    report = run_pipeline(description, options, request.value("overwrite", false), own, job);
  }
  job.send(done_head(report));
}

/// Gathers the scan first, since finding its axis and its slabs takes rows from all views.
Scan received_scan(Job& job, const RunOptions& options) {
  const auto openings = job.await_run(0);
  std::map<std::string, std::shared_ptr<const Reader>> stacks;
  for (const Frames& opening : openings.value_or(std::vector<Frames>{})) {
    const Index frame_bytes = opening.bytes() / opening.shape.z;
    const std::shared_ptr<Store> store =
        make_scratch(options.devices[0], options.resources, opening.total * frame_bytes);
    receive(job, opening, [&](Index first, Index count, const std::byte* samples) {
      store->write(first * frame_bytes, count * frame_bytes, samples);
    });
    StackInfo info{{opening.total, opening.shape.y, opening.shape.x}, opening.type};
    if (opening.stream == "projections")
      info.metadata = io::from_record("the scan", job.request().head().at("metadata").get<std::string>());
    stacks[opening.stream] = stored_stack(std::move(info), store);
  }
  if (!stacks["projections"]) throw InputError("a reconstruction needs the input 'projections'");
  return make_scan(stacks["projections"], {.flat_frames = stacks["flats"], .dark_frames = stacks["darks"]});
}

void run_reconstruction(Job& job, const RunOptions& settings) {
  ReconOptions options;
  Options declared;
  options.declare_job(declared);
  set_properties({"recon", job.request().head().at("recon"), {}, "of the request"}, declared);
  options.resources = settings.resources;
  const Scan scan = received_scan(job, settings);
  if (const std::string_view alignment = job.request().text(); !alignment.empty())
    options.known_alignment =
        std::make_shared<Alignment>(parse_alignment(alignment, scan.projections->info().shape));
  const ReconPlan plan(Sinograms(scan, options.invert, job), options, job);
  const StackInfo info = plan.output();
  const Items slices{{1, info.shape.y, info.shape.x}, info.shape.z, false, info.metadata, plan.numbering()};
  const ReconReport report = run_recon(plan, settings.devices, *sender_of(job, "volume", 0, slices), job);
  Json head = done_head(report);
  head.update({{"center", report.center}, {"repaired", report.repaired}});
  if (report.solver)
    head.update({{"residuals", report.solver->residuals}, {"stop_reason", report.solver->stop_reason}});
  job.send(std::move(head));
}

}  // namespace

void work_on(Job& job, const RunOptions& options) {
  job.check();
  job.start();
  job.request().head().contains("recon") ? run_reconstruction(job, options) : run_graph(job, options);
}

}  // namespace tomolith::remote
