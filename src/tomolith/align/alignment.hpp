#pragma once

#include <array>
#include <vector>

#include "tomolith/align/motion.hpp"
#include "tomolith/core/range.hpp"

namespace tomolith {

struct ViewAlignment {
  /// Of the content, from the aligned view to the raw one. Its angle includes the axis's.
  Motion motion;
  /// A change of scale or shear before that, about the middle. Only imported transforms have one.
  Affine stretch;
  /// Before both: at the mesh's nodes, a plane of displacements in x and one in y. Empty without a mesh.
  std::vector<float> warp;
  double score = 0;  ///< Pearson's coefficient with its prediction from other views.
  bool used = true;
};

/// Nodes at `first + spacing * (column, row)` of an aligned view.
struct WarpMesh {
  Index rows = 0;
  Index columns = 0;
  Point first;
  double spacing = 1;
};

/// Where each pixel of an aligned view lies in the raw one. In an aligned view the axis runs down a column.
struct Alignment {
  /// No shifts, and the axis in the middle.
  static Alignment turned_by(Shape raw, double axis_angle);

  Index rows = 0;  ///< Of a raw view.
  Index columns = 0;
  bool is_turned = false;    ///< The axis lies nearer the raw rows, so an aligned view's sides are exchanged.
  double axis_angle = 0;     ///< In the raw views, in radians from y towards -x.
  double center = 0;         ///< The column of the axis in the aligned views.
  double angle_offset = 0;   ///< Added to the angles, it levels a slab across the axis.
  double x_tilt = 0;         ///< The slab's slope along the axis, in radians.
  double quality = 0;        ///< The median score, or 0 where the views fix no shift.
  bool knows_center = true;  ///< A file may leave it out.
  WarpMesh mesh;
  std::vector<double> angles;  ///< Of the scan that it was made for. Empty if unknown.
  std::vector<ViewAlignment> views;

  Shape raw_shape() const { return {std::ssize(views), rows, columns}; }
  Shape aligned_shape() const { return is_turned ? Shape{std::ssize(views), columns, rows} : raw_shape(); }

  /// From the aligned view to the raw one, after the warp.
  Affine map(Index view) const;
  void set_map(Index view, const Affine& map);
  /// The same for points that are measured from their view's middle.
  Affine middle_map(Index view) const { return views[view].motion.map({1, 1, 1}) * views[view].stretch; }
  void set_middle_map(Index view, const Affine& map);

  /// A view's shift along the aligned view's axes.
  Point aligned_shift(Index view) const;
  void set_aligned_shift(Index view, Point shift);

  /// Throws unless every number is finite and within reason, and the warps fit the mesh.
  void require_valid() const;
};

/// A crop or binning of a view: `scale * p + first` is the view's pixel at its pixel `p`.
struct Window {
  Point first;
  Point scale{1, 1};

  static Window binned(Point corner, Point bin) {
    return {{corner.x + (bin.x - 1) / 2, corner.y + (bin.y - 1) / 2}, bin};
  }
  Affine map() const { return {scale.x, 0, first.x, 0, scale.y, first.y}; }
};

/// The same for the whole views of a scan of `raw` shape, if `part` was found for `window` on some of its
/// `views`. The others are not used. `axis_angle` is the one that the search began with.
Alignment widened(const Alignment& part, Window window, std::span<const Index> views, Shape raw,
                  double axis_angle);
/// Where the aligned views of such a part lie in the whole ones.
Window aligned_window(Shape part, Window window, Shape raw, double axis_angle);

/// The raw rows and columns that resampling a box of the aligned `views` reads.
std::array<Range, 2> raw_box(const Alignment& alignment, std::span<const Index> views, Range rows,
                             Range columns);

/// For each of `views`, from a window on the aligned view to one on the raw.
std::vector<Affine> window_maps(const Alignment& alignment, std::span<const Index> views, Window raw,
                                Window aligned);

/// Resamples `views` once. Each frame of `in` and `out` is a window on one of them.
void apply_alignment(const Alignment& alignment, std::span<const Index> views, const View<const float>& in,
                     Window raw, const View<float>& out, Window aligned);

}  // namespace tomolith
