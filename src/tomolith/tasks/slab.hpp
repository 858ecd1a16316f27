#pragma once

// A tilt series's volume is a slab, which is levelled and turned to lie along the beam as it is written.

#include "tomolith/io/stack.hpp"
#include "tomolith/linalg/spill.hpp"
#include "tomolith/tasks/tem.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith {

/// What the output's frames follow.
enum class Orientation { beam, axis };

struct SlabOptions {
  std::optional<Index> thickness;
  std::optional<double> angle_offset;
  std::optional<double> x_tilt;
  std::optional<Dose> dose;
  std::optional<Orientation> orientation;

  void declare(Options& options);
};

void declare_thickness(Options& options, std::optional<Index>& thickness);

/// How the output lies in the volume that is reconstructed.
struct OutputLayout {
  /// Its point `(y, z)` is the volume's `(y cos t + z sin t, z cos t - y sin t)`, for the tilt `t`.
  Grid grid;
  double x_tilt = 0;
  Orientation orientation = Orientation::axis;

  bool is_plain() const { return x_tilt == 0 && orientation == Orientation::axis; }
  /// Along the beam, `(X, Y, Z)` is `(x, z, -y)`.
  Shape shape() const;
  std::array<double, 3> voxel_size() const;
  /// The voxels of the volume that it takes, along z and y, counted from the first of `grid`.
  std::array<Range, 2> reach() const;
};

/// Gathers the slices of `volume`, and on `commit` writes the layout's frames to `out` without committing
/// that.
class LayoutWriter final : public Writer {
 public:
  LayoutWriter(const Grid& volume, const OutputLayout& layout, Writer& out, const Device& device,
               const ResourceOptions& resources);

  void write(Index first, Index count, const std::byte* samples) override;
  void commit() override;

 private:
  /// Interpolates the layout's row at `z` and `y`.
  void gather(Index z, Index y, std::span<float> row, std::span<float> buffer) const;

  Grid volume_;
  OutputLayout layout_;
  Writer& out_;
  Device host_;
  std::shared_ptr<Store> store_;
};

}  // namespace tomolith
