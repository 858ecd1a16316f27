#include "bridge.hpp"
#include "tomolith/tasks/transform.hpp"
#include "tomolith/tomo/padding.hpp"

namespace tomolith::python {
namespace {

void run_transform(Transform& transform, Transform::Kind kind, const Tensor<const float>& in,
                   const Triple& in_shape, const Tensor<float>& out, const Triple& out_shape, Stream stream) {
  const View<const float> input = view_of(in, to_shape(in_shape), transform.device());
  const View<float> output = view_of(out, to_shape(out_shape), transform.device());
  require_apart(input.as<const std::byte>(), output.as<const std::byte>());
  Watcher watcher;
  watcher.run(
      [&] { in_order(transform.device(), stream, [&] { transform.run(kind, input, output, watcher); }); });
}

void pad(const Device& device, const Tensor<const float>& views, const Triple& shape,
         const Tensor<float>& padded, const Triple& padded_shape, const Keywords& keywords, Stream stream) {
  const View<const float> in = view_of(views, to_shape(shape), device);
  const View<float> out = view_of(padded, to_shape(padded_shape), device);
  const auto option = configured<PaddingOption>(keywords);
  Watcher().run([&] { in_order(device, stream, [&] { pad_views(in, out, option); }); });
}

}  // namespace

void bind_operators(nb::module_& module) {
  publish<Both<PrecisionOption, DeviceOptions>>(module, "projector");
  publish<Both<FbpOptions, DeviceOptions>>(module, "fbp");
  publish<PaddingOption>(module, "padding");
  module.def("padding_margin", [](const Keywords& keywords, Index columns) {
    return configured<PaddingOption>(keywords).margin(columns);
  });
  module.def("pad_views", pad, nb::arg(), nb::arg().noconvert(), nb::arg(), nb::arg().noconvert(), nb::arg(),
             nb::arg(), nb::arg().none());
  nb::enum_<Transform::Kind>(module, "Kind")
      .value("project", Transform::Kind::project)
      .value("back_project", Transform::Kind::back_project)
      .value("fbp", Transform::Kind::fbp)
      .value("fbp_adjoint", Transform::Kind::fbp_adjoint);
  nb::class_<Transform>(module, "Transform")
      .def("__init__",
           [](Transform* self, const Device& device, const Geometry& geometry, const Keywords& keywords,
              bool gridding) {
             auto options = configured<FbpOptions>(keywords);
             options.gridding = gridding;
             new (self) Transform(device, geometry, options);
           })
      .def("run", run_transform, nb::arg(), nb::arg().noconvert(), nb::arg(), nb::arg().noconvert(),
           nb::arg(), nb::arg().none());
}

}  // namespace tomolith::python
