#include "corners.hpp"

#include "tomolith/tasks/corners.hpp"

namespace tomolith::python {
namespace {

using Settings = Both<CornerOptions, ResourceOptions>;
using ResponseSettings = Both<SusanOptions, DeviceOptions>;

Corners search_stack(const Device& device, const Stack& stack, const Keywords& keywords, nb::handle watcher) {
  const auto settings = configured<Settings>(keywords);
  const CornerReport report = watched(watcher, [&](Monitor& monitor) {
    return find_corners(stack.reader, settings, device, settings, monitor);
  });
  return Corners::from_host(Device::cpu(), report.frames);
}

Corners search_in_place(const Device& device, const Tensor<const float>& images, const Triple& shape,
                        const Keywords& keywords, Stream stream) {
  const View<const float> view = view_of(images, to_shape(shape), device);
  const auto settings = configured<Settings>(keywords);
  Corners corners;
  Watcher().run([&] { in_order(device, stream, [&] { corners = susan(view, settings); }); });
  return corners;
}

/// Into rows of x, y and the bits of the score.
void copy_corners(const Corners& corners, const Tensor<int>& table, Stream stream) {
  const View<int> from = corners.list.as<int>();
  const View<int> to = view_of(table, from.shape(), from.device());
  Watcher().run([&] { in_order(from.device(), stream, [&] { copy<int>(from, to); }); });
}

void respond(const Device& device, const Tensor<const float>& images, const Triple& shape,
             const Tensor<float>& response, const Keywords& keywords, Stream stream) {
  const View<const float> in = view_of(images, to_shape(shape), device);
  const View<float> out = view_of(response, in.shape(), device);
  const auto options = configured<ResponseSettings>(keywords);
  Watcher watcher;
  const auto work = [&] {
    if (in.device().shares_memory_with(device)) return susan_response(in, out, options);
    const Index run = divide_up(Index{1} << 24, in.shape().frame_size());
    for (Index first = 0; first < in.shape().z; first += run) {
      watcher.check();
      const View<const float> part = in.frames(first, std::min(run, in.shape().z - first));
      const Array<float> input(device, part.shape());
      const Array<float> output(device, part.shape());
      upload(part.data(), input);
      susan_response(input, output, options);
      download(output, out.frames(first, 1).data());
    }
  };
  watcher.run([&] { in_order(device, stream, work); });
}

}  // namespace

void bind_corners(nb::module_& module) {
  publish<Settings>(module, "susan");
  publish<ResponseSettings>(module, "susan-response");
  nb::class_<Corners>(module, "Corners")
      .def_ro("starts", &Corners::starts)
      .def("copy_to", copy_corners, nb::arg().noconvert(), nb::arg().none());
  module.def(
      "open_images", [](const Path& path) { return Stack{open_images(path).grey}; },
      nb::call_guard<nb::gil_scoped_release>());
  module.def("susan_stack", search_stack);
  module.def("susan", search_in_place, nb::arg(), nb::arg().noconvert(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("susan_response", respond, nb::arg(), nb::arg().noconvert(), nb::arg(), nb::arg().noconvert(),
             nb::arg(), nb::arg().none());
}

}  // namespace tomolith::python
