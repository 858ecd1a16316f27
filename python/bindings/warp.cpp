#include "warp.hpp"

#include <algorithm>

#include "tomolith/align/warp.hpp"
#include "tomolith/tasks/pin_file.hpp"

namespace tomolith::python {
namespace {

template <class T>
using HostArray = std::optional<nb::ndarray<const T, nb::c_contig, nb::device::cpu>>;
using PinRows = nb::ndarray<const double, nb::shape<-1, 5>, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<const T> span_of(const HostArray<T>& array) {
  return array ? std::span(array->data(), array->size()) : std::span<const T>();
}

std::vector<Pin> pins_of(const PinRows& rows) {
  std::vector<Pin> pins(rows.shape(0));
  for (std::size_t k = 0; k < pins.size(); ++k)
    pins[k] = {{rows(k, 0), rows(k, 1)}, {rows(k, 2), rows(k, 3)}, rows(k, 4)};
  return pins;
}

Warp solve_warp(const Device& device, Index rows, Index columns, const std::vector<PinRows>& pins,
                const HostArray<std::uint8_t>& mask, const HostArray<float>& rest,
                const HostArray<float>& start, const Keywords& keywords, nb::handle watcher) {
  WarpControls controls{rows, columns, {}, span_of(mask), span_of(rest), span_of(start)};
  std::ranges::transform(pins, std::back_inserter(controls.pins), pins_of);
  const auto options = configured<WarpOptions>(keywords);
  return watched(watcher,
                 [&](Monitor& monitor) { return Warp(device, std::move(controls), options, monitor); });
}

void draw(const Warp& warp, const Device& device, const Tensor<const float>& in, const Triple& in_shape,
          const Tensor<float>& out, const Triple& out_shape, Index channels, Stream stream) {
  const View<const float> images = view_of(in, to_shape(in_shape), device);
  const View<float> warped = view_of(out, to_shape(out_shape), device);
  Watcher().run([&] {
    if (images.device().shares_memory_with(device)) {
      in_order(device, stream, [&] { warp.draw(images, warped, {channels, true}); });
      return;
    }
    const Array<float> there(device, images.shape());
    const Array<float> result(device, warped.shape());
    upload(images.data(), there);
    warp.draw(there, result, {channels, true});
    download(result, warped.data());
  });
}

auto read_pin_rows(const Path& path) {
  std::vector<double> rows;
  for (const Pin& pin : read_pins(path).pins)
    rows.insert(rows.end(), {pin.source.x, pin.source.y, pin.target.x, pin.target.y, pin.weight});
  return to_numpy(std::move(rows));
}

}  // namespace

void bind_warp(nb::module_& module) {
  publish<Both<WarpOptions, DeviceOptions>>(module, "warp");
  module.def("read_pins", read_pin_rows);
  module.def("mesh_shape", [](Index rows, Index columns, const Keywords& keywords) {
    const Index spacing = configured<WarpOptions>(keywords).spacing;
    return std::pair(mesh_nodes(rows, spacing), mesh_nodes(columns, spacing));
  });
  nb::class_<Warp>(module, "Warp")
      .def_static("solve", solve_warp, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
                  nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg())
      .def("draw", draw, nb::arg(), nb::arg().noconvert(), nb::arg(), nb::arg().noconvert(), nb::arg(),
           nb::arg(), nb::arg().none())
      .def("meshes", [](const Warp& warp) {
        const ArapResult& meshes = warp.meshes();
        return std::tuple(to_numpy(meshes.positions), to_numpy(meshes.angles), to_numpy(meshes.energies),
                          meshes.iterations, std::string(to_string(meshes.stop_reason)));
      });
}

}  // namespace tomolith::python
