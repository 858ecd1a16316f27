#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "tomolith/core/monitor.hpp"
#include "tomolith/tomo/fbp.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith {

/// Projection or filtered back-projection, and their adjoints, for a caller that holds whole arrays on the
/// device or the host. Many threads may use it.
class Transform {
 public:
  enum class Kind { project, back_project, fbp, fbp_adjoint };

  Transform(Device device, Geometry geometry, const FbpOptions& options);

  const Device& device() const { return device_; }

  /// Where rows are slices, the arrays may hold any count of them, such as a batch. Host arrays pass through
  /// a GPU in slabs, with transfers and compute at once, and are complete on return; work on device arrays is
  /// queued.
  void run(Kind kind, const View<const float>& in, const View<float>& out,
           Monitor& monitor = Monitor::silent());

 private:
  void run_on_device(Kind kind, Index slices, const View<const float>& in, const View<float>& out);
  void run_in_slabs(Kind kind, Index slices, const View<const float>& in, const View<float>& out,
                    Monitor& monitor);

  Device device_;
  Geometry geometry_;
  FbpOptions options_;
  bool divisible_;
  std::mutex mutex_;
  std::map<Index, Projector> projectors_;  ///< By their count of slices.
  std::map<Index, Fbp> plans_;
};

}  // namespace tomolith
