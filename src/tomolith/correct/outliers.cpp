#include "tomolith/correct/outliers.hpp"

#include "tomolith/correct/outliers.kernel.hpp"

namespace tomolith {

Index remove_zingers(const View<const float>& in, const Zingers& zingers, Index rows, Shape corner,
                     const View<float>& out) {
  const dialect::Spots spots{in.shape(), corner, static_cast<float>(zingers.threshold),
                             static_cast<int>(zingers.size), zingers.reach(rows).y == 0 ? 1 : 0};
  return static_cast<Index>(launch(out.device(), kernels::replace_spots, out.shape(), out, in, spots));
}

void remove_outliers(const View<const float>& in, Index size, double threshold, int sign,
                     const View<float>& out) {
  require_shape("the frames without outliers", out.shape(), in.shape());
  launch(out.device(), kernels::replace_outliers, out.shape(), out, in, in.shape(),
         static_cast<int>(size / 2), static_cast<float>(threshold), sign < 0 ? -1.0F : 1.0F);
}

}  // namespace tomolith
