#include "tomolith/compute/elementwise.hpp"

#include "tomolith/compute/elementwise.kernel.hpp"

namespace tomolith {
namespace {

Shape flat(const View<const float>& x) { return {1, 1, x.size()}; }

}  // namespace

void fill(const View<float>& x, float value) { launch(x.device(), kernels::fill<float>, flat(x), x, value); }

void copy_box(const View<const float>& from, Shape from_corner, const View<float>& to, Shape to_corner,
              Shape box) {
  for (const auto axis : {&Shape::z, &Shape::y, &Shape::x}) {
    detail::require_part(from_corner.*axis, box.*axis, from.shape().*axis);
    detail::require_part(to_corner.*axis, box.*axis, to.shape().*axis);
  }
  launch(to.device(), kernels::copy_box<float>, box, from, from.shape(), from_corner, to, to.shape(),
         to_corner);
}

double sum(const View<const float>& x) { return launch(x.device(), kernels::sum<float>, flat(x), x); }

double dot(const View<const float>& x, const View<const float>& y) {
  require_shape("the second factor", y.shape(), x.shape());
  return launch(x.device(), kernels::dot_product<float>, flat(x), x, y);
}

}  // namespace tomolith
