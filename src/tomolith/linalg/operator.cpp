#include "tomolith/linalg/operator.hpp"

#include <fmt/format.h>

#include "tomolith/compute/kernel.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

template <class T>
void require_fit(const BasicOperator<T>& a, const Input<T>& x, const Input<T>& y) {
  require_shape("the volume", x.shape(), a.domain());
  require_shape("the data", y.shape(), a.range());
  require_device(x.device(), a.device());
  require_device(y.device(), a.device());
}

}  // namespace

template <class T>
void BasicOperator<T>::apply(const Vector<const T>& x, const Vector<T>& y) const {
  require_fit(*this, x, y);
  multiply(x, y);
}

template <class T>
void BasicOperator<T>::adjoint(const Vector<const T>& y, const Vector<T>& x) const {
  require_fit(*this, x, y);
  multiply_adjoint(y, x);
}

template <class T>
void BasicOperator<T>::use_adjoint(const Vector<const T>& y, const Vector<T>& scratch,
                                   const PieceUse& use) const {
  adjoint(y, scratch);
  use(scratch.local(), &Vector<T>::local);
}

template <class T>
Vector<T> BasicOperator<T>::row_sums() const {
  const Vector<T> sums = new_data();
  apply(filled(new_volume(), 1), sums);
  return sums;
}

template <class T>
Vector<T> BasicOperator<T>::column_sums() const {
  const Vector<T> sums = new_volume();
  adjoint(filled(new_data(), 1), sums);
  return sums;
}

template <class T>
auto BasicOperator<T>::split(Index count) const -> std::vector<Subset> {
  if (count < 1 || count > most_subsets())
    throw InputError(fmt::format("--subsets: {} is more than the {} that the data can be dealt into", count,
                                 most_subsets()));
  if (count > 1) return deal(count);
  return {{{std::shared_ptr<void>(), this}, [](const Vector<const T>& whole) { return whole; }}};
}

template class BasicOperator<float>;
template class BasicOperator<double>;

}  // namespace tomolith
