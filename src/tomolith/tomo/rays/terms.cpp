#include "tomolith/tomo/rays/terms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "tomolith/core/error.hpp"
#include "tomolith/tomo/footprint.hpp"

namespace tomolith::rays {
namespace {

using dialect::OverPixels;
using dialect::OverVoxels;
using dialect::Term;

/// With 40 fractional bits, sums of a few such values stay within 64 bits.
constexpr double farthest = 1 << 20;
constexpr std::array all_axes{Axis::y, Axis::x, Axis::z};

/// With (a, b, c) in the places of (x, y, z). Unless c is z, b is.
Vec3 turned(Vec3 v, Axis axis) {
  if (axis == Axis::x) return {v.y, v.z, v.x};
  return axis == Axis::y ? Vec3{v.x, v.z, v.y} : v;
}

Vec3 counts_of(Shape shape) {
  return {static_cast<double>(shape.x), static_cast<double>(shape.y), static_cast<double>(shape.z)};
}

double largest(Vec3 v) { return std::max({std::abs(v.x), std::abs(v.y), std::abs(v.z)}); }

Index to_fixed(double value) { return std::llround(value * 0x1p40); }

void require_near(double extent) {
  if (!(extent < farthest)) {
    throw InputError(
        fmt::format("the volume and the detector reach over {} pixels or voxels from each other; check the "
                    "center and the sizes",
                    farthest));
  }
}

/// How many voxels wide the trapezoid's wider box is along a and b. It is one voxel, which is Joseph's
/// method, unless pixels at the axis are larger. It then grows with them, so that no voxel slips between the
/// rays.
std::array<double, 2> box_widths(const Pose& pose, Vec3 voxel, Axis axis) {
  const Vec3 normal = pose.source ? normalized(cross(pose.column, pose.row)) : normalized(pose.ray);
  const auto across_beam = [&](Vec3 step) {
    return turned(normalized(step - dot(step, normal) * normal), axis);
  };
  const Vec3 column = across_beam(pose.column);
  const Vec3 row = across_beam(pose.row);
  const Vec3 beam = turned(normal, axis);
  const std::array pitches{pose.pitch(), pose.row_pitch()};
  const auto width = [&](double Vec3::* side) {
    const double of_column = column.*side * column.*side + 1e-12;
    const double of_row = row.*side * row.*side + 1e-12;
    const double pixel = std::sqrt((of_column * pitches[0] * pitches[0] + of_row * pitches[1] * pitches[1]) /
                                   (of_column + of_row));
    const double ratio = pixel / turned(voxel, axis).*side;
    require_voxel_width(1 / ratio);
    // Up to a twentieth more is left to the faster plain method.
    const double excess = std::clamp(2 * (ratio - 1.05), 0.0, std::max(0.0, ratio - 1));
    const double slope = std::abs(beam.*side) / std::max({std::abs(beam.*side), std::abs(beam.z), 1e-6});
    return 1 + excess * std::sqrt(1 + slope * slope);
  };
  return {width(&Vec3::x), width(&Vec3::y)};
}

/// The pose in voxels from the first, under the renamed axes.
Pose in_voxels(const Pose& pose, const Grid& grid, Axis axis) {
  const auto step = [&](Vec3 v) {
    return turned({v.x / grid.voxel.x, v.y / grid.voxel.y, v.z / grid.voxel.z}, axis);
  };
  Pose scaled{step(pose.ray), step(pose.detector - grid.origin), step(pose.column), step(pose.row)};
  if (pose.source) scaled.source = step(*pose.source - grid.origin);
  return scaled;
}

void set_rays(Term& term, const Pose& pose, Shape data) {
  const std::array<Vec3, 3> places{pose.detector, pose.column, pose.row};
  std::array<Vec3, 3> along{pose.ray};
  if (pose.source) along = {pose.detector - *pose.source, pose.column, pose.row};
  const std::array extents{1.0, data.x + 1.0, data.y + 1.0};
  double scale = 0;
  for (std::size_t k = 0; k < 3; ++k) scale += extents[k] * largest(along[k]);
  std::array<Vec3, 3> moments;
  double extent = 0;
  for (std::size_t k = 0; k < 3; ++k) {
    along[k] = (1 / scale) * along[k];
    moments[k] = pose.source ? cross(*pose.source, along[k]) : cross(places[k], along[0]);
    extent += extents[k] * largest(moments[k]);
  }
  require_near(extent);
  const auto part = [](const std::array<Vec3, 3>& f, double Vec3::* side, double sign = 1) {
    return OverPixels{to_fixed(sign * f[0].*side), to_fixed(sign * f[1].*side), to_fixed(sign * f[2].*side)};
  };
  term.along_a = part(along, &Vec3::x);
  term.along_b = part(along, &Vec3::y);
  term.along_c = part(along, &Vec3::z);
  term.moment_a = part(moments, &Vec3::y, -1);
  term.moment_b = part(moments, &Vec3::x);
}

void set_camera(Term& term, const Pose& pose, Vec3 counts) {
  const Vec3 from = pose.source.value_or(pose.detector);
  const Vec3 ahead = pose.ray_through(pose.detector);
  const double determinant = dot(ahead, cross(pose.column, pose.row));
  const Vec3 deeper = pose.source ? (1 / determinant) * cross(pose.column, pose.row) : Vec3{};
  const double first_depth = pose.source ? -dot(deeper, from) : 1;
  const auto extent = [&](double at, Vec3 step) {
    return std::abs(at) + std::abs(step.x) * counts.x + std::abs(step.y) * counts.y +
           std::abs(step.z) * counts.z;
  };
  const auto lowest = [](double step, double count, double margin) {
    return std::min(-margin * step, (count - 1 + margin) * step);
  };
  const double margin = std::max(term.reach_a, term.reach_b) + 1;
  if (!(first_depth + lowest(deeper.x, counts.x, margin) + lowest(deeper.y, counts.y, margin) +
            lowest(deeper.z, counts.z, 1) >
        0)) {
    throw InputError(fmt::format(
        "the source of view {} lies inside or beside the volume, or within {:.3g} voxels of that; check "
        "source-axis-distance, or choose a smaller volume",
        term.view, margin));
  }
  const double scale = 1 / extent(first_depth, deeper);
  const auto fixed = [&](double at, Vec3 step) {
    require_near(scale * extent(at, step));
    return OverVoxels{to_fixed(scale * at), to_fixed(scale * step.x), to_fixed(scale * step.y),
                      to_fixed(scale * step.z)};
  };
  const Vec3 to_column = (1 / determinant) * cross(pose.row, ahead);
  const Vec3 to_row = (1 / determinant) * cross(ahead, pose.column);
  term.column = fixed(-dot(to_column, from), to_column);
  term.row = fixed(-dot(to_row, from), to_row);
  term.depth = fixed(first_depth, deeper);
  term.detector_depth = static_cast<float>(scale);
}

Term term_of(const Geometry& geometry, Index view, Axis axis) {
  const Grid& grid = geometry.volume();
  const Pose& pose = geometry.views()[view];
  const auto [width_a, width_b] = box_widths(pose, grid.voxel, axis);
  const Vec3 sides = (1 / (width_a * width_b)) * turned(grid.voxel, axis);
  Term term{.reach_a = static_cast<float>((1 + width_a) / 2),
            .reach_b = static_cast<float>((1 + width_b) / 2),
            .side_a = static_cast<float>(sides.x),
            .side_b = static_cast<float>(sides.y),
            .side_c = static_cast<float>(sides.z),
            .view = static_cast<int>(view)};
  const Pose scaled = in_voxels(pose, grid, axis);
  set_rays(term, scaled, geometry.projection_shape());
  set_camera(term, scaled, turned(counts_of(grid.shape), axis));
  return term;
}

dialect::TurnedVolume turned_volume(Shape shape, Axis axis) {
  const Vec3 counts = turned(counts_of(shape), axis);
  const Vec3 steps = turned(counts_of({shape.frame_size(), shape.x, 1}), axis);
  return {std::llround(steps.x),      std::llround(steps.y),      std::llround(steps.z),
          static_cast<int>(counts.x), static_cast<int>(counts.y), static_cast<int>(counts.z)};
}

/// False if another axis outruns it all over the detector.
bool has_share(const Geometry& geometry, Index view, Axis axis) {
  const Pose pose = in_voxels(geometry.views()[view], geometry.volume(), axis);
  const Shape data = geometry.projection_shape();
  const auto is_outrun = [&](double Vec3::* side) {
    double signs = 0;
    for (const double column : {0.0, data.x - 1.0}) {
      for (const double row : {0.0, data.y - 1.0}) {
        const Vec3 ray = pose.ray_through(pose.point_at({column, row}));
        if (std::abs(ray.z) < 0.984 * std::abs(ray.*side)) signs += std::copysign(1, ray.*side);
      }
    }
    return std::abs(signs) == 4;
  };
  return !is_outrun(&Vec3::x) && !is_outrun(&Vec3::y);
}

}  // namespace

Sweep sweep_across(const Geometry& geometry, Axis axis) {
  Sweep sweep{turned_volume(geometry.volume().shape, axis)};
  for (Index view = 0; view < std::ssize(geometry.views()); ++view)
    sweep.terms.push_back(term_of(geometry, view, axis));
  return sweep;
}

std::vector<Sweep> joseph_sweeps(const Geometry& geometry, std::span<const Index> views) {
  std::vector<Sweep> sweeps;
  for (const Axis axis : all_axes) {
    Sweep sweep{turned_volume(geometry.volume().shape, axis)};
    for (const Index view : views) {
      if (has_share(geometry, view, axis)) sweep.terms.push_back(term_of(geometry, view, axis));
    }
    if (!sweep.terms.empty()) sweeps.push_back(std::move(sweep));
  }
  return sweeps;
}

double widest_reach(const Geometry& geometry) {
  const Vec3 voxel = geometry.volume().voxel;
  double pixel = 0;
  for (const Pose& pose : geometry.views()) pixel = std::max({pixel, pose.pitch(), pose.row_pitch()});
  return 1 + std::max(0.0, pixel / std::min({voxel.x, voxel.y, voxel.z}) - 1) / std::numbers::sqrt2;
}

bool is_upright(const Sweep& sweep) {
  return std::ranges::all_of(
      sweep.terms, [](const Term& term) { return term.column.per_b == 0 && term.depth.per_b == 0; });
}

bool neighbours_are_alike(const Sweep& sweep) {
  constexpr double few_pixels = 16;
  const auto first_voxel = [](const Term& term, const OverVoxels& f) {
    return static_cast<double>(f.at) / static_cast<double>(term.depth.at);
  };
  std::size_t alike = 0;
  for (std::size_t k = 1; k < sweep.terms.size(); ++k) {
    const Term& one = sweep.terms[k - 1];
    const Term& other = sweep.terms[k];
    if (std::hypot(first_voxel(one, one.column) - first_voxel(other, other.column),
                   first_voxel(one, one.row) - first_voxel(other, other.row)) < few_pixels)
      ++alike;
  }
  return 2 * alike > sweep.terms.size();
}

}  // namespace tomolith::rays
