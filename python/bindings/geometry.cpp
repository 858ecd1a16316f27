#include "tomolith/tomo/geometry.hpp"

#include "bridge.hpp"
#include "tomolith/tomo/entries.hpp"
#include "tomolith/tomo/phantom.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith::python {
namespace {

using Point = std::tuple<double, double, double>;  // (z, y, x), as shapes are.
using Vectors = nb::ndarray<const double, nb::shape<-1, 12>, nb::c_contig, nb::device::cpu>;

Vec3 to_vec(const Point& point) { return {std::get<2>(point), std::get<1>(point), std::get<0>(point)}; }
Point to_point(Vec3 vector) { return {vector.z, vector.y, vector.x}; }
Range to_range(const Triple& range) { return {std::get<0>(range), std::get<1>(range), std::get<2>(range)}; }

Geometry from_vectors(const Vectors& vectors, Index rows, Index columns) {
  std::vector<Pose> views(vectors.shape(0));
  for (std::size_t view = 0; view < views.size(); ++view) {
    const auto at = [&](int k) { return Vec3{vectors(view, k), vectors(view, k + 1), vectors(view, k + 2)}; };
    views[view] = {at(0), at(3), at(6), at(9)};
  }
  const Geometry rays(Grid::centered({1, 1, 1}), rows, columns, std::move(views));
  return rays.with_volume(rays.default_volume());
}

auto vectors_of(const Geometry& geometry) {
  std::vector<double> numbers;
  for (const Pose& pose : geometry.views()) {
    for (const Vec3 vector : {pose.source.value_or(pose.ray), pose.detector, pose.column, pose.row})
      numbers.insert(numbers.end(), {vector.x, vector.y, vector.z});
  }
  return to_numpy(std::move(numbers));
}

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
      .def_static(
          "parallel",
          [](const std::vector<double>& angles, Index rows, Index columns, double pixel_size,
             std::optional<double> center) {
            return Geometry::parallel(angles, {rows, columns, pixel_size, center});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def_static("from_vectors", from_vectors)
      .def_prop_ro("projection_shape", [](const Geometry& g) { return to_triple(g.projection_shape()); })
      .def_prop_ro("volume_shape", [](const Geometry& g) { return to_triple(g.volume().shape); })
      .def_prop_ro("voxel_size", [](const Geometry& g) { return to_point(g.volume().voxel); })
      .def_prop_ro("origin", [](const Geometry& g) { return to_point(g.volume().origin); })
      .def_prop_ro("center", [](const Geometry& g) { return g.views().front().column_of({}); })
      .def_prop_ro("pixel_size", [](const Geometry& g) { return g.views().front().pitch(); })
      .def_prop_ro("rows_are_slices", rows_are_slices)
      .def("angles", [](const Geometry& g) { return to_numpy(g.angles()); })
      .def("vectors", vectors_of)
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
