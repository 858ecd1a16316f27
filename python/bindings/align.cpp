#include "tomolith/tasks/align.hpp"

#include "bridge.hpp"
#include "tomolith/tasks/alignment_file.hpp"

namespace tomolith::python {

void bind_align(nb::module_& module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Alignment>(module, "Alignment")
      .def_static(
          "read",
          [](const Path& path, const std::optional<Triple>& shape) {
            return read_alignment(path, shape ? std::optional(to_shape(*shape)) : std::nullopt);
          },
          nb::arg(), nb::arg().none(), Unlocked())
      .def_static("parse", [](const std::string& text) { return parse_alignment(text, {}); })
      .def(
          "write",
          [](const Alignment& self, const Path& path, bool overwrite) {
            write_alignment(path, self, overwrite);
          },
          Unlocked())
      .def(
          "plot",
          [](const Alignment& self, const Path& path, bool overwrite) {
            plot_alignment(path, self, overwrite);
          },
          Unlocked())
      .def("text", &to_json);
  publish<AlignCommandOptions>(module, "align");
  module.def("align", [](const Scan& scan, const Keywords& keywords, const Path& path, bool overwrite,
                         nb::handle target) {
    return watched(target, [&](Monitor& monitor) {
      return align(scan, configured<AlignCommandOptions>(keywords), {path, overwrite}, monitor).alignment;
    });
  });
}

}  // namespace tomolith::python
