#pragma once

// Runs the kernels of this folder over a whole volume, a chunk of planes or of terms at a time.

#include "tomolith/tomo/precision.hpp"
#include "tomolith/tomo/rays/terms.hpp"

namespace tomolith::rays {

/// A sweep made ready for one device. Each product adds to its output. `workspace` is scratch memory that
/// many may share.
class Passes {
 public:
  Passes(const Device& device, const Sweep& sweep, Shape data, Precision precision);
  /// For `interpolate`: every view, across y.
  Passes(const Device& device, const Geometry& geometry, Precision precision);

  void project(const View<const float>& volume, const View<float>& data, Array<std::byte>& workspace) const;
  void adjoint(const View<const float>& data, const View<float>& volume, Array<std::byte>& workspace) const;

  /// As filtered back-projection needs it. `data` holds the
  /// views from `first_view`.
  void interpolate(Index first_view, const View<const float>& data, const dialect::Field& field,
                   const View<float>& volume, Array<std::byte>& workspace) const;
  /// This sweep's share of the adjoint of that. `data` holds all its views.
  void spread(const View<const float>& volume, Index first_view, const View<float>& data) const;

 private:
  Passes(const Device& device, const Sweep& sweep, Shape data, Precision precision, bool interpolates);

  bool packs_views() const;
  template <class Add>
  void add_views(dialect::RayPass pass, const View<const dialect::Term>& terms, bool with_gain,
                 const View<const float>& data, Array<std::byte>& workspace, Add add) const;

  dialect::RayPass pass_;
  Array<dialect::Term> terms_;
  Precision precision_;
  bool is_upright_;
  bool are_alike_;
  bool fits_windows_ = false;
  double reach_ = 1;
};

/// How many of `count` planes or terms one launch takes.
Index chunk_size(const Device& device, Index count);

/// A bound on the workspace for an input of `(frames, lines, samples)`.
Index workspace_bytes(const Device& device, Shape input, double reach = 1);

}  // namespace tomolith::rays
