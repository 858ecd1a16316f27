#pragma once

#include <functional>

#include "tomolith/compute/fft.hpp"
#include "tomolith/tomo/fbp.hpp"
#include "tomolith/tomo/fbp/lines.kernel.hpp"

namespace tomolith {

/// For a full turn whose axis is off the middle: the columns from the axis to the detector's nearer edge,
/// negative if that is the last column's. Otherwise 0.
double offset_overlap(const Geometry& geometry);

/// Throws unless a detector of `columns` has the `column` of the axis.
void require_axis_on_detector(double column, Index columns);

/// The lowest and highest column that a point within `radius` of the axis falls on. Throws unless the axis is
/// on the detector.
std::pair<double, double> columns_reached(const Geometry& geometry, double radius);

/// The `count` columns of a detector, and those beyond it from `low` to `high`.
Range columns_covering(double low, double high, Index count);

/// How many lines of `length` complex values stay in the device's cache.
Index lines_in_cache(const Device& device, Index length);

/// The spectra of detector rows, weighted and padded as lines.kernel says, a chunk at a time.
class PaddedLines {
 public:
  /// The part of the data that a chunk holds.
  struct Part {
    int first_pair;
    int first_row;
    Index pairs;
    Index rows;
  };

  /// For up to `data.z` views. Nothing wraps round within `columns`, which include the detector's.
  PaddedLines(const Device& device, Shape data, Range columns, const FbpOptions& options);

  /// `(pairs, rows, length)`
  static Shape chunk_shape(const Device& device, Shape data, Range columns, const FbpOptions& options);
  /// An upper bound on the device memory that they hold.
  static Index memory(const Device& device, Shape data, Range columns, const FbpOptions& options);

  /// Shares out the rays that an offset full turn sees twice.
  void weigh_offset(const Geometry& geometry);

  /// Calls `use` for each part of the rows `rows` of `views` views.
  void each_part(Index views, Range rows, const std::function<void(const Part&)>& use) const;
  /// Fills the chunk with the spectra of a part.
  void transform(const View<const float>& projections, const Part& part) const;

  View<dialect::Float2> chunk() const { return chunk_.as<dialect::Float2>(); }
  dialect::Lines lines(Shape data) const;
  const View<float>& axes() const { return axes_; }
  void forward() const { fft_.forward(chunk_); }
  void inverse() const { fft_.inverse(chunk_); }

 private:
  Range columns_;
  float fade_;
  float overlap_ = 0;
  Array<Complex> chunk_;
  Fft fft_;
  Array<float> axes_;
};

}  // namespace tomolith
