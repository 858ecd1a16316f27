#include "bridge.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/linalg/spill.hpp"
#include "tomolith/tasks/convert.hpp"
#include "tomolith/tasks/corrections.hpp"
#include "tomolith/tasks/preview.hpp"
#include "tomolith/tasks/project.hpp"
#include "tomolith/tasks/recon.hpp"
#include "tomolith/tasks/simulate.hpp"

namespace tomolith::python {
namespace {

using Bytes = nb::ndarray<std::uint8_t, nb::c_contig, nb::device::cpu>;
using ConstBytes = nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>;

std::optional<Stack> stack_of(const std::shared_ptr<const Reader>& reader) {
  return reader ? std::optional(Stack{reader}) : std::nullopt;
}

void require_bytes(std::size_t size, Shape shape, DataType type) {
  require_shape("the samples", {1, 1, static_cast<Index>(size)}, {1, 1, shape.size() * size_of(type)});
}

Stack stack_over(const ConstBytes& samples, const Triple& shape, const std::string& type) {
  const StackInfo info{to_shape(shape), type_named(type)};
  require_bytes(samples.size(), info.shape, info.type);
  return {memory_stack(info, {std::make_shared<ConstBytes>(samples), samples.data()})};
}

void read_region(const Stack& stack, const std::vector<Index>& frames, std::array<Index, 4> box,
                 const Bytes& out) {
  const Range rows{box[0], box[1]};
  const Range columns{box[2], box[3]};
  const DataType type = stack.reader->info().type;
  require_bytes(out.size(), {std::ssize(frames), rows.size(), columns.size()}, type);
  Watcher().run([&] {
    const View<std::byte> bytes(Device::cpu(), reinterpret_cast<std::byte*>(out.data()),
                                {std::ssize(frames), rows.size(), columns.size() * size_of(type)});
    stream_in(bytes, [&](Index first, Index count, std::byte* host) {
      stack.reader->read(std::span(frames).subspan(first, count), rows, columns, host);
    });
  });
}

nb::dict metadata_dict(const Metadata& metadata) {
  nb::dict settings;
  for (const auto& [name, value] : metadata.settings) settings[to_text(name)] = to_text(value);
  nb::dict all;
  all["voxel_size"] = metadata.voxel_size;
  all["pixel_size"] = metadata.pixel_size;
  all["angles"] = metadata.angles.empty() ? nb::none() : nb::cast(to_numpy(metadata.angles));
  all["center"] = metadata.center;
  all["values"] = metadata.values ? nb::cast(values_codec().format(*metadata.values)) : nb::none();
  all["axis_angle"] = metadata.axis_angle;
  all["acquisition_order"] = metadata.acquisition_order;
  all["prior_doses"] = metadata.prior_doses;
  all["flat_places"] = metadata.flat_places;
  all["energy"] = metadata.energy;
  all["propagation_distance"] = metadata.propagation_distance;
  all["range"] = metadata.sample_range;
  each_setup_field([&](const char* name, char,
                       std::optional<double> value) { all[io::setup_key(name, ' ').c_str()] = value; },
                   metadata.setup);
  all["settings"] = settings;
  return all;
}

ScanOptions scan_options(const std::optional<Stack>& flats, const std::optional<Stack>& darks,
                         const Keywords& keywords, std::vector<double> angles) {
  auto options = configured<ScanOptions>(keywords);
  options.angle_list = std::move(angles);
  if (flats) options.flat_frames = flats->reader;
  if (darks) options.dark_frames = darks->reader;
  return options;
}

ReconOptions recon_options(const Keywords& keywords, const Alignment* alignment) {
  auto options = configured<ReconOptions>(keywords);
  if (alignment != nullptr) options.known_alignment = std::make_shared<Alignment>(*alignment);
  return options;
}

ReconPlan plan_for(const Scan& scan, const ReconOptions& options, nb::handle target) {
  return watched(target, [&](Monitor& monitor) {
    return ReconPlan(Sinograms(scan, options.invert, monitor), options, monitor);
  });
}

void bind_stacks(nb::module_& module) {
  nb::class_<Stack>(module, "Stack")
      .def_static(
          "open",
          [](const Path& path, const std::string& dataset) { return Stack{open_stack(path, dataset)}; },
          nb::call_guard<nb::gil_scoped_release>())
      .def_static("over", stack_over)
      .def_prop_ro("shape", [](const Stack& stack) { return to_triple(stack.reader->info().shape); })
      .def_prop_ro("dtype",
                   [](const Stack& stack) { return std::string(to_string(stack.reader->info().type)); })
      .def_prop_ro("description", [](const Stack& stack) { return to_text(stack.reader->description()); })
      .def_prop_ro("metadata",
                   [](const Stack& stack) { return metadata_dict(stack.reader->info().metadata); })
      .def("read", read_region, nb::arg(), nb::arg(), nb::arg().noconvert());

  publish<ScanOptions>(module, "scan");
  nb::class_<ScanOptions>(module, "ScanOptions")
      .def(nb::new_(&scan_options), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg());
  nb::class_<Scan>(module, "Scan")
      .def_static("open", &open_scan, nb::call_guard<nb::gil_scoped_release>())
      .def_static("make", [](const Stack& stack,
                             const ScanOptions& options) { return make_scan(stack.reader, options); })
      .def(
          "with_metadata",
          [](Scan scan, std::optional<double> center, std::optional<std::array<double, 3>> voxel_size) {
            if (center) scan.metadata.center = center;
            if (voxel_size) scan.metadata.voxel_size = voxel_size;
            return scan;
          },
          nb::arg().none(), nb::arg().none())
      .def_prop_ro("projections", [](const Scan& scan) { return Stack{scan.projections}; })
      .def_prop_ro("flats", [](const Scan& scan) { return stack_of(scan.flats); })
      .def_prop_ro("darks", [](const Scan& scan) { return stack_of(scan.darks); })
      .def_prop_ro("metadata", [](const Scan& scan) { return metadata_dict(scan.metadata); });
}

void bind_recon(nb::module_& module) {
  publish<ReconOptions>(module, "recon");
  nb::class_<ReconOptions>(module, "ReconOptions").def(nb::new_(&recon_options), nb::arg(), nb::arg().none());
  nb::class_<ReconPlan>(module, "ReconPlan")
      .def("__init__", [](ReconPlan* self, const Scan& scan, const ReconOptions& options,
                          nb::handle target) { new (self) ReconPlan(plan_for(scan, options, target)); })
      .def_prop_ro("shape", [](const ReconPlan& plan) { return to_triple(plan.layout.shape()); })
      .def_prop_ro(
          "geometry", [](const ReconPlan& plan) { return plan.geometry; }, nb::rv_policy::move)
      .def(
          "run",
          [](const ReconPlan& plan, const std::vector<Device>& devices, const Tensor<float>& out,
             bool overwrite, nb::handle target) {
            const StackInfo info = plan.output();
            MemoryWriter writer(view_of(out, info.shape, Device::cpu()).as<std::byte>().data(), info);
            watched(target, [&](Monitor& monitor) {
              plan.options.files.check_plot(overwrite);
              if (const auto summary = run_recon(plan, devices, writer, monitor).solver)
                plan.options.files.write_plot(*summary, overwrite);
            });
          },
          nb::arg(), nb::arg().noconvert(), nb::arg(), nb::arg())
      .def(
          "correct",
          [](const ReconPlan& plan, const Device& device, const Tensor<float>& out, nb::handle target) {
            const View<float> host = view_of(out, plan.selection.shape(), Device::cpu());
            const auto spill = std::make_shared<Spill>(
                0, [&](Index) { return std::make_shared<HostStore>(host.as<std::byte>().data()); });
            watched(target, [&](Monitor& monitor) {
              plan.sinograms
                  .load(plan.selection, plan.options.resources, {device, host.shape(), spill}, monitor)
                  .report(monitor);
            });
          },
          nb::arg(), nb::arg().noconvert(), nb::arg());

  using CenterOptions = Both<SelectionOptions, ResourceOptions>;
  publish<CenterOptions>(module, "selection");
  module.def("find_center", [](const Scan& scan, const Keywords& keywords, nb::handle target) {
    const auto options = configured<CenterOptions>(keywords);
    const Center center = watched(target, [&](Monitor& monitor) {
      return report_center(screened_views(scan, options, monitor), options, Device::cpu(options.threads),
                           monitor);
    });
    return std::pair(center.column, center.confidence);
  });
  using ConvertOptions = Both<CenterOptions, EncodingOptions>;
  publish<ConvertOptions>(module, "convert");
  module.def("convert", [](const Scan& scan, const Keywords& keywords, const Path& path, bool overwrite,
                           nb::handle target) {
    const auto options = configured<ConvertOptions>(keywords);
    return report_dict(watched(target, [&](Monitor& monitor) {
      return convert(scan, options, options, {path, overwrite, options}, monitor);
    }));
  });
}

void bind_commands(nb::module_& module) {
  publish<PreviewOptions>(module, "preview");
  module.def("preview", [](const Scan& scan, const Keywords& keywords, const Path& path, bool overwrite,
                           nb::handle target) {
    return report_dict(watched(target, [&](Monitor& monitor) {
      return preview(scan, configured<PreviewOptions>(keywords), {path, overwrite}, monitor);
    }));
  });
  publish<SimulateOptions>(module, "simulate");
  module.def("simulate", [](const Keywords& keywords, const Path& path, bool overwrite, nb::handle target) {
    const SimulateReport report = watched(target, [&](Monitor& monitor) {
      return simulate(configured<SimulateOptions>(keywords), {path, overwrite}, monitor);
    });
    nb::dict all = report_dict(report);
    all["center"] = report.center;
    all["shifts"] = report.shifts;
    return all;
  });
  publish<ProjectOptions>(module, "project");
  module.def("project", [](const Stack& volume, const Keywords& keywords, const Path& path, bool overwrite,
                           nb::handle target) {
    return report_dict(watched(target, [&](Monitor& monitor) {
      return project(volume.reader, configured<ProjectOptions>(keywords), {path, overwrite}, monitor);
    }));
  });
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_stacks(module);
  bind_recon(module);
  bind_commands(module);
}

}  // namespace tomolith::python
