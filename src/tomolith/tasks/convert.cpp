#include "tomolith/tasks/convert.hpp"

#include <algorithm>

#include "tomolith/compute/host_memory.hpp"
#include "tomolith/correct/flat_field.hpp"
#include "tomolith/io/scan_setup.hpp"
#include "tomolith/tasks/output_stack.hpp"
#include "tomolith/tasks/scan_files.hpp"
#include "tomolith/tasks/scan_geometry.hpp"

namespace tomolith {
namespace {

constexpr Index piece_samples = Index{16} << 20;

StackInfo selected_info(const Reader& stack, const Selection& selection) {
  return {selection.shape(), selection.column_bin > 1 ? DataType::float32 : stack.info().type};
}

std::vector<Timing> copy_stack(const std::shared_ptr<const Reader>& stack, const Selection& selection,
                               const ResourceOptions& resources, Writer& writer, Monitor& monitor) {
  const StackInfo info = selected_info(*stack, selection);
  const Device cpu = Device::cpu(resources.threads);
  const Index pixels = selection.rows.size() * selection.columns.size();
  const Index count =
      resources.piece_size(cpu, info.shape.z, piece_samples / pixels, "frame", [&](Index frames) {
        return Graph::items_in_flight * frames * (pixels + info.shape.frame_size()) * size_of(info.type);
      });
  Graph graph;
  Graph::Node last = graph.add(
      "read", read_task(stack, info.type, divide_up(info.shape.z, count), [&](Index i) {
        const auto first = selection.views.begin() + i * count;
        return Region{
            {first, first + std::min(count, info.shape.z - i * count)}, selection.rows, selection.columns};
      }));
  const auto bin = [&](Ports& ports) {
    while (const Slab* frames = ports.pull()) {
      Slab binned(ports.device(), {frames->shape.z, info.shape.y, info.shape.x});
      bin_pixels(frames->floats(), selection.row_bin, selection.column_bin, binned.floats());
      ports.push(std::move(binned));
    }
  };
  if (selection.column_bin > 1) last = graph.add("bin", bin, {last});
  graph.add("write", write_task(writer, info.shape.z), {last});
  return graph.run(cpu, monitor);
}

/// All the flats or darks, cropped and binned like the projections.
std::shared_ptr<const Reader> selected_frames(const std::shared_ptr<const Reader>& frames,
                                              Selection selection) {
  if (!frames) return nullptr;
  selection.views = Range{0, frames->info().shape.z}.indices();
  const StackInfo info = selected_info(*frames, selection);
  if (info.shape == frames->info().shape) return frames;
  const std::shared_ptr<std::byte> samples = allocate_shared_host(info.shape.size() * size_of(info.type));
  MemoryWriter writer(samples.get(), info);
  copy_stack(frames, selection, ResourceOptions(), writer, Monitor::silent());
  return memory_stack(info, samples);
}

Metadata selected_metadata(Metadata metadata, Shape shape, const SelectionOptions& options,
                           const Selection& selection) {
  const auto bin = static_cast<double>(selection.column_bin);
  const auto row_bin = static_cast<double>(selection.row_bin);
  Setup& setup = metadata.setup;
  // What was left to the default would follow the new detector.
  if (!is_plain_beam(metadata) && metadata.poses.empty()) {
    if (selection.rows.size() < shape.y || shape.y % selection.row_bin != 0)
      setup.center_row = setup.center_row.value_or(middle_of(shape.y));
    if (row_bin != bin && !setup.pixel_height) setup.pixel_height = metadata.pixel_size;
  }
  if (metadata.center) metadata.center = (*metadata.center - selection.columns.begin - (bin - 1) / 2) / bin;
  if (setup.center_row)
    setup.center_row = (*setup.center_row - selection.rows.begin - (row_bin - 1) / 2) / row_bin;
  if (metadata.pixel_size) *metadata.pixel_size *= bin;
  if (setup.pixel_height) *setup.pixel_height *= row_bin;
  for (double& shift : metadata.column_shifts) shift /= bin;
  for (double& shift : metadata.row_shifts) shift /= row_bin;
  if (!metadata.poses.empty())
    io::use_poses(rays_of(metadata, shape)
                      .crop(selection.rows, selection.columns)
                      .bin(selection.row_bin, selection.column_bin)
                      .views(),
                  metadata);
  keep_views(metadata, selection.views);
  if (auto& voxel = metadata.voxel_size)
    voxel = {(*voxel)[0] * options.views.value_or(Range{}).step, (*voxel)[1] * selection.row_bin,
             (*voxel)[2] * bin};
  return metadata;
}

}  // namespace

Report convert(const Scan& scan, const SelectionOptions& options, const ResourceOptions& resources,
               const OutputOptions& output, Monitor& monitor) {
  require_apart_from(scan, {output.path});
  // Without angles, a single image is just that, and no sinogram.
  const auto& stack = scan.metadata.angles.empty() && !scan.flats ? scan.stack : scan.projections;
  for (const std::string& note : stack == scan.projections ? scan.notes : stack->notes()) monitor.note(note);
  const Selection selection(options, stack->info().shape);
  StackInfo info = selected_info(*stack, selection);
  Metadata metadata = scan.metadata;
  if (stack != scan.projections) each_view_list([](auto& list) { list.clear(); }, metadata);
  info.metadata = selected_metadata(std::move(metadata), stack->info().shape, options, selection);
  WriterOptions extras;
  if (holds_flats(output.path)) {
    extras.flats = selected_frames(scan.flats, selection);
    extras.darks = selected_frames(scan.darks, selection);
  } else if (scan.flats || scan.darks) {
    monitor.warn(
        "only HDF5 holds flats and darks, so they are not copied; --dataset converts each by itself");
    info.metadata.values.reset();  // Or the copy would later be taken for a scan that never had flats.
  }
  OutputStack writer(output, info, extras, resources, monitor);
  Report report{info.shape, "cpu", copy_stack(stack, selection, resources, writer, monitor)};
  writer.commit();
  report.scaling = writer.scaling();
  return report;
}

}  // namespace tomolith
