#include "tomolith/tomo/geometry.hpp"

#include <algorithm>

#include "bridge.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/tasks/scan_geometry.hpp"
#include "tomolith/tomo/entries.hpp"
#include "tomolith/tomo/phantom.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith::python {
namespace {

using Point = std::tuple<double, double, double>;  // (z, y, x), as shapes are.
using Vectors = nb::ndarray<const double, nb::shape<-1, -1>, nb::c_contig, nb::device::cpu>;

Vec3 to_vec(const Point& point) { return {std::get<2>(point), std::get<1>(point), std::get<0>(point)}; }
Point to_point(Vec3 vector) { return {vector.z, vector.y, vector.x}; }
Range to_range(const Triple& range) { return {std::get<0>(range), std::get<1>(range), std::get<2>(range)}; }

/// These two give a volume of one voxel.
Geometry from_poses(const Vectors& numbers, Index rows, Index columns) {
  std::vector<Pose> views;
  views.reserve(numbers.shape(0));
  for (std::size_t view = 0; view < numbers.shape(0); ++view)
    views.push_back(io::pose_from({&numbers(view, 0), numbers.shape(1)}));
  return {{{1, 1, 1}}, rows, columns, std::move(views)};
}

Geometry from_orbit(const std::vector<double>& angles, Index rows, Index columns,
                    const std::map<std::string, double>& given) {
  const auto value_of = [&](const std::string& name) {
    return given.contains(name) ? std::optional(given.at(name)) : std::nullopt;
  };
  Setup setup;
  each_setup_field([&](const char* name, char, auto& field) { field = value_of(io::setup_key(name, ' ')); },
                   setup);
  return {
      {{1, 1, 1}},
      rows,
      columns,
      orbit_poses(angles, {rows, columns, value_of("pixel_size").value_or(1), value_of("center")}, setup)};
}

auto poses_of(const Geometry& geometry) {
  std::vector<double> numbers;
  for (const Pose& pose : geometry.views())
    std::ranges::copy(io::numbers_of(pose), std::back_inserter(numbers));
  return to_numpy(std::move(numbers));
}

const Pose& first_of(const Geometry& geometry) { return geometry.views().front(); }

void draw_phantom(const Geometry& geometry, const std::string& kind, double radius, std::uint64_t seed,
                  bool projected, const Tensor<float>& out) {
  Watcher().run([&] {
    const Phantom phantom = make_phantom(phantom_codec().parse(kind),
                                         codec::positive().parse(codec::real().format(radius)), seed);
    const View<float> view =
        view_of(out, projected ? geometry.projection_shape() : geometry.volume().shape, Device::cpu());
    projected ? project_phantom(phantom, geometry, view) : sample_phantom(phantom, geometry.volume(), view);
  });
}

}  // namespace

void bind_geometry(nb::module_& module) {
  nb::class_<Geometry>(module, "Geometry")
      .def_static("from_orbit", from_orbit)
      .def_static("from_poses", from_poses)
      .def_static("load", load_geometry)
      .def("save",
           [](const Geometry& g, const Path& path, bool overwrite) { save_geometry(path, g, overwrite); })
      .def("plot",
           [](const Geometry& g, const Path& path, bool overwrite) { plot_geometry(path, g, overwrite); })
      .def("check", &Geometry::check)
      .def("with_default_volume", [](const Geometry& g) { return g.with_volume(g.default_volume()); })
      .def_prop_ro("is_cone", &Geometry::is_cone)
      .def_prop_ro("is_level_parallel", &Geometry::is_level_parallel)
      .def_prop_ro("projection_shape", [](const Geometry& g) { return to_triple(g.projection_shape()); })
      .def_prop_ro("volume_shape", [](const Geometry& g) { return to_triple(g.volume().shape); })
      .def_prop_ro("voxel_size", [](const Geometry& g) { return to_point(g.volume().voxel); })
      .def_prop_ro("origin", [](const Geometry& g) { return to_point(g.volume().origin); })
      .def_prop_ro("center", center_of)
      .def_prop_ro("center_row",
                   [](const Geometry& g) { return first_of(g).place_of(first_of(g).pivot()).row; })
      .def_prop_ro("magnification",
                   [](const Geometry& g) { return first_of(g).magnification(first_of(g).pivot()); })
      .def_prop_ro(
          "pixel_size",
          [](const Geometry& g) { return g.is_cone() ? length(first_of(g).column) : first_of(g).pitch(); })
      .def_prop_ro("rows_are_slices", rows_are_slices)
      .def("angles", [](const Geometry& g) { return to_numpy(g.angles()); })
      .def("poses", poses_of)
      .def("with_volume",
           [](const Geometry& g, const Triple& shape, const Point& voxel, const Point& origin) {
             return g.with_volume({to_shape(shape), to_vec(voxel), to_vec(origin)});
           })
      .def("take_views",
           [](const Geometry& g, const std::vector<Index>& views) { return g.take_views(views); })
      .def("crop", [](const Geometry& g, const Triple& rows,
                      const Triple& columns) { return g.crop(to_range(rows), to_range(columns)); })
      .def("bin", &Geometry::bin)
      .def("entries",
           [](const Geometry& g) {
             Entries entries = Watcher().run([&] { return projector_entries(g); });
             return std::tuple(to_numpy(std::move(entries.values)), to_numpy(std::move(entries.rows)),
                               to_numpy(std::move(entries.columns)));
           })
      .def("draw_phantom", draw_phantom, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().noconvert());
}

}  // namespace tomolith::python
