#pragma once

// The analytic methods behind `Fbp`, one for each kind of scan.

#include <memory>
#include <string>

#include "tomolith/core/error.hpp"
#include "tomolith/tomo/fbp.hpp"
#include "tomolith/tomo/field.kernel.hpp"

namespace tomolith::analytic {

struct Task {
  Geometry geometry;
  FbpOptions options;
  double radius = 0;       ///< How far from the axis voxels are computed.
  dialect::Field field{};  ///< The caller clears the voxels outside it.
};

/// A method made ready for one device.
class Method {
 public:
  virtual ~Method() = default;

  virtual void run(const View<const float>& projections, const View<float>& volume) = 0;
  /// May change `volume`.
  virtual void run_adjoint(const View<float>& volume, const View<float>& projections) = 0;
  virtual void add(Index /*first_view*/, const View<const float>& /*projections*/,
                   const View<float>& /*volume*/) {
    throw InputError("a helix and a level parallel beam need all their views at once");
  }
};

/// What a method has found out about a scan. See `Fbp` for the functions.
class Plan {
 public:
  explicit Plan(Task task) : task_(std::move(task)) {}
  virtual ~Plan() = default;

  const Task& task() const { return task_; }

  virtual std::string weighting() const = 0;
  virtual bool adds_views() const { return false; }
  virtual Range rows_needed(const Grid& /*part*/) const { return {0, task_.geometry.projection_shape().y}; }
  virtual Range views_needed(const Grid& /*part*/) const { return {0, task_.geometry.projection_shape().z}; }
  virtual Index memory(const Device& device) const = 0;
  virtual std::unique_ptr<Method> make(const Device& device) const = 0;

 private:
  Task task_;
};

std::unique_ptr<Plan> plan_level(const Task& task);
/// Null unless the views lie evenly on a helix.
std::unique_ptr<Plan> plan_helix(const Task& task);
/// Throws unless they lie on a circle.
std::unique_ptr<Plan> plan_circle(const Task& task);

/// Throws, with the methods that work for any scan.
[[noreturn]] inline void refuse(const std::string& why) {
  throw InputError("filtered back-projection cannot reconstruct this scan: " + why +
                   "; use an iterative method, such as sirt, sart or cgls");
}

/// A view's own directions, as the components (x, y, z) of a vector: along the orbit, towards the axis, and
/// up.
class ViewFrame {
 public:
  explicit ViewFrame(const Pose& pose) : sine_(std::sin(pose.angle())), cosine_(std::cos(pose.angle())) {}

  Vec3 operator()(Vec3 v) const { return {v.x * cosine_ - v.y * sine_, -v.x * sine_ - v.y * cosine_, v.z}; }
  Pose operator()(const Pose& pose) const {
    Pose turned{(*this)(pose.ray), (*this)(pose.detector), (*this)(pose.column), (*this)(pose.row)};
    if (pose.source) turned.source = (*this)(*pose.source);
    return turned;
  }

 private:
  double sine_;
  double cosine_;
};

/// The pixels that a voxel spans at the axis, along the columns and the rows, but at least 1. A large voxel
/// takes the mean over them.
inline PixelPlace voxel_span(const Geometry& geometry) {
  PixelPlace pitch;
  for (const Pose& pose : geometry.views())
    pitch = {std::max(pitch.column, pose.pitch()), std::max(pitch.row, pose.row_pitch())};
  const Vec3 voxel = geometry.volume().voxel;
  return {std::max(1.0, std::sqrt(voxel.x * voxel.y) / pitch.column), std::max(1.0, voxel.z / pitch.row)};
}

}  // namespace tomolith::analytic
