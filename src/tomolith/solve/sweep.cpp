#include "tomolith/solve/sweep.hpp"

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/core/monitor.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/solve/sweep.kernel.hpp"

namespace tomolith {
namespace {

/// A row or column sum below this share of the mean belongs to a ray that grazes or a voxel that is not seen.
constexpr double negligible_share = 1e-4;

template <class T>
Vector<T> reciprocal(const Vector<T>& sums) {
  map(kernels::invert_sums<T>, sums, negligible_share * std::abs(mean(sums)));
  return sums;
}

}  // namespace

template <class T>
Subsets<T>::Subsets(const BasicOperator<T>& a, const Input<T>& b, std::optional<Index> count)
    : spare_volumes_(a.spare_volumes()) {
  if (a.is_complex()) throw InputError("this method needs real data; cgls and tval3 take complex");
  // A subset's scratch is used so often that it stays on the device, if a window has room for it.
  Index room = b.spill() ? b.spill()->window_bytes / Index{sizeof(T)} : 0;
  for (const auto& subset : a.split(subset_count(a, count))) {
    const Vector<const T> data = subset.take(b);
    const Shape own = data.local().shape();
    const auto same =
        std::ranges::find(parts_, own, [](const Part& part) { return part.scratch.local().shape(); });
    if (same == parts_.end()) room -= own.size();
    const Vector<T> scratch =
        same != parts_.end() ? same->scratch : Vector<T>(b.device(), own, room >= 0 ? nullptr : b.spill());
    parts_.push_back({subset.rows, data, scratch.shared_as(data.share())});
  }
}

template <class T>
Vector<T> Subsets<T>::row_weights(Index s) {
  Part& part = parts_[s];
  if (part.row_weights.shape().size() == 0) part.row_weights = reciprocal(part.rows->row_sums());
  return part.row_weights;
}

template <class T>
Vector<T> Subsets<T>::column_weights(Index s) {
  Part& part = parts_[s];
  if (part.column_weights.shape().size() > 0) return part.column_weights;
  const Vector<T> weights = reciprocal(part.rows->column_sums());
  const bool has_room = s < spare_volumes_ || weights.shape() != part.rows->domain();
  if (size() <= most_kept_weights && has_room) part.column_weights = weights;
  return weights;
}

template <class T>
double Subsets<T>::sweep(const Vector<T>& x, const Vector<T>& correction, double relaxation, bool nonneg) {
  double squares = 0;
  for (Index s = 0; s < size(); ++s) {
    Interruptible::monitor().check();
    const Vector<T> r = row_weights(s);
    const Vector<T> c = column_weights(s);
    rows(s).apply(x, scratch(s));
    squares += map(kernels::weigh_residual<T>, scratch(s), data(s), r, r.local().shape());
    rows(s).use_adjoint(scratch(s), correction, [&](const Vector<T>& piece, const auto& cut) {
      map(kernels::add_correction<T>, cut(x), piece, cut(c), cut(c).shape(), relaxation,
          nonneg ? 0 : -INFINITY);
    });
  }
  return std::sqrt(squares);
}

template class Subsets<float>;
template class Subsets<double>;

}  // namespace tomolith
