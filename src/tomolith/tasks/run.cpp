#include "tomolith/tasks/run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/tasks/catalogue/files.hpp"
#include "tomolith/tasks/settings.hpp"

namespace tomolith {
namespace {

Catalogue catalogue_for(const catalogue::Setting& setting) {
  using namespace catalogue;
  Catalogue all;
  for (const auto add : {add_file_tasks, add_array_tasks, add_frame_tasks, add_grouping_tasks,
                         add_fourier_tasks, add_correction_tasks, add_tomography_tasks, add_image_tasks})
    add(all, setting);
  return all;
}

}  // namespace

void RunOptions::declare(Options& options) {
  options.group("Output");
  options.add("trace", trace, codec::text("FILE"), "Write when each task worked, in Chrome's trace format");
  resources.declare(options);
  resources.declare_scratch(options);
}

Report run_pipeline(const Description& description, const RunOptions& options, bool overwrite,
                    const Catalogue& more, Monitor& monitor) {
  if (!options.trace.empty()) const io::Output trial(options.trace, 0, overwrite);
  const ResourceOptions resources = validated(options).resources;
  const auto kept = [&] { return options.devices; };
  const auto setting = std::make_shared<catalogue::Context>(
      catalogue::Files{overwrite, monitor}, resources,
      options.devices.empty() ? resources.open_all() : std::async(std::launch::deferred, kept).share());
  setting->note_output(options.trace);
  Catalogue all = catalogue_for(setting);
  for (const TaskType& type : more) {
    if (std::ranges::any_of(all, [&](const TaskType& known) {
          return std::ranges::count(known.names, type.names.at(0)) > 0;
        }))
      throw InputError(fmt::format("there is a task named {} already", type.names[0]));
    all.push_back(type);
  }
  Pipeline pipeline(description, all);
  const std::vector<Device>& devices = setting->devices.get();
  const Report report{
      setting->written, names_of(devices),
      pipeline.run(devices, [&](const Device& device) { return options.resources.budget(device); }, monitor)};
  if (!options.trace.empty()) write_trace(options.trace, report.timings, overwrite);
  return report;
}

Catalogue standard_tasks() { return catalogue_for(nullptr); }

Description::Properties changed_properties(ReconOptions options) {
  Description::Properties properties;
  add_changed(std::move(options), properties);
  return properties;
}

Description recon_pipeline(const std::filesystem::path& scan, ScanOptions input, ReconOptions options,
                           const OutputOptions& output) {
  Description::Properties properties{{"path", scan.string()}};
  add_changed(std::move(input), properties);
  add_changed(std::move(options), properties);
  // A task's file name may hold a counter.
  std::string name;
  for (const char letter : output.path.string()) name.append(letter == '%' ? 2 : 1, letter);
  Description description;
  Description::Properties writing{{"filename", name}};
  add_changed(output.encoding, writing);
  description.add("write", std::move(writing), {description.add("recon", std::move(properties))});
  return description;
}

TaskType feed_task(std::string name, std::shared_ptr<const Reader> stack) {
  return task_type({{std::move(name)}, "The caller's frames", 0},
                   [stack = std::move(stack)](NoProperties, std::span<const Items>) {
                     return catalogue::reading(catalogue::Chosen::all_of(stack));
                   });
}

TaskType drain_task(std::string name, std::function<std::shared_ptr<Writer>(const Items&)> open) {
  return task_type({{std::move(name)}, "To the caller", 1, false},
                   [open = std::move(open)](NoProperties, std::span<const Items> in) {
                     return catalogue::writing(open(in[0]), in[0]);
                   });
}

TaskType function_task(std::string name, Index inputs, std::optional<Shape> shape, HostFunction function) {
  return task_type({{std::move(name)}, "The caller's function", inputs},
                   [shape, function = std::move(function)](NoProperties, std::span<const Items> in) {
                     const std::vector<Items> streams(in.begin(), in.end());
                     const Items made{shape.value_or(in[0].shape), 0, !shape && in[0].is_complex};
                     return stage_of(made, [=](Batches batches, const View<float>& out) {
                       const Device host = Device::cpu(out.device().threads());
                       std::vector<Array<float>> copies;
                       for (const View<const float>& batch : batches)
                         download(batch, copies.emplace_back(host, batch.shape()).data());
                       const Array<float> results(host, out.shape());
                       for (Index item = 0; item * made.shape.z < out.shape().z; ++item) {
                         std::vector<View<const float>> items(copies.size());
                         for (std::size_t k = 0; k < items.size(); ++k)
                           items[k] = copies[k].frames(item * streams[k].shape.z, streams[k].shape.z);
                         function(items, results.frames(item * made.shape.z, made.shape.z));
                       }
                       upload(results.data(), out);
                     });
                   });
}

}  // namespace tomolith
