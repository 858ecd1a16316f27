#include "tomolith/linalg/vector.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tomolith/compute/elementwise.kernel.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/linalg/exchange.hpp"
#include "tomolith/linalg/map.hpp"

namespace tomolith {
namespace {

void require_rows(Shape whole, Index z, Index y, Shape part) {
  if (part.size() == 0) return;
  detail::require_part(z, part.z, whole.z);
  detail::require_part(y, part.y, whole.y);
  require_shape("the part", part, {part.z, part.y, whole.x});
}

/// Like `map` for one spilled vector, without loading what `make(first, piece)` replaces.
template <class T>
void overwrite(const Vector<T>& x, const auto& make) {
  const Shape shape = x.shape();
  if (shape.size() == 0) return;
  const Index most =
      std::clamp<Index>(x.spill()->window_bytes / (shape.frame_size() * Index{sizeof(T)}), 1, shape.z);
  const Array<T> buffer(x.device(), {most, shape.y, shape.x});
  for (Index first = 0; first < shape.z; first += most) {
    const View<T> piece = buffer.frames(0, std::min(most, shape.z - first));
    make(first, piece);
    x.write(first, 0, piece);
  }
}

}  // namespace

template <class T>
Vector<T>::Vector(const Device& device, Shape shape, std::shared_ptr<const Spill> spill,
                  std::shared_ptr<const Share> share)
    : block_(device, Address{}, share ? share->own().shape : shape),
      spill_(std::move(spill)),
      share_(std::move(share)) {
  require_shape("the share", this->shape(), shape);
  if (spill_) {
    store_ = spill_->make_store(block_.bytes());
    return;
  }
  const auto array = std::make_shared<Array<Value>>(device, block_.shape());
  block_ = *array;
  owner_ = array;
}

template <class T>
Vector<T> Vector<T>::shared_as(std::shared_ptr<const Share> share) const {
  if (share) require_shape("the rank's part", block_.shape(), share->own().shape);
  Vector same = *this;
  same.share_ = std::move(share);
  return same;
}

template <class T>
Vector<T> Vector<T>::frames(Index first, Index count) const {
  Vector part = local();
  part.block_ = block_.frames(first, count);
  part.first_stored_ += first;
  return part;
}

template <class T>
Vector<T> Vector<T>::on(const Device& queue) const {
  Vector same = *this;
  same.block_ = block_.on(queue);
  return same;
}

template <class T>
const View<T>& Vector<T>::block() const {
  if (spill_ || share_) throw MemoryError("this step needs its whole problem on one device; raise --memory");
  return block_;
}

template <class T>
void Vector<T>::read(Index z, Index y, const View<Value>& part) const {
  require_rows(shape(), z, y, part.shape());
  if (share_) {
    fetch_shared<Value>(*this, {z, y, 0}, part);
  } else if (spill_) {
    load_rows(*store_, block_.template as<const std::byte>().shape(), first_stored_ + z, y,
              part.template as<std::byte>());
  } else {
    launch(device(), kernels::copy_box<T>, part.shape(), block_, shape(), {z, y, 0}, part, part.shape(), {});
  }
}

template <class T>
void Vector<T>::write(Index z, Index y, const View<const Value>& part) const
  requires(!std::is_const_v<T>)
{
  require_rows(shape(), z, y, part.shape());
  if (share_) {
    write_shared(*this, {z, y, 0}, part);
  } else if (spill_) {
    save_rows(*store_, block_.template as<const std::byte>().shape(), first_stored_ + z, y,
              part.template as<const std::byte>());
  } else {
    launch(device(), kernels::copy_box<T>, part.shape(), part, part.shape(), {}, block_, shape(), {z, y, 0});
  }
}

template <class T>
void Vector<T>::add(Index z, Index y, const View<const Value>& part) const
  requires(!std::is_const_v<T>)
{
  require_rows(shape(), z, y, part.shape());
  if (share_) return add_shared(*this, {z, y, 0}, part);
  const Array<T> sum(device(), part.shape());
  read(z, y, sum);
  launch(device(), kernels::combine<T>, part.shape(), sum, 1, sum, 1, part);
  write(z, y, sum);
}

template <class T>
void fill(const Vector<T>& x, double value) {
  if (!x.spill()) return map(kernels::fill<T>, x, value);
  overwrite(x.local(), [&](Index, const View<T>& piece) { fill<T>(piece, value); });
}

template <class T>
void copy(const Input<T>& from, const Vector<T>& to) {
  require_shape("the source", from.shape(), to.shape());
  if (!to.spill()) return map(kernels::assign<T>, to, from);
  overwrite(to.local(), [&](Index first, const View<T>& piece) { from.local().read(first, 0, piece); });
}

template <class T>
void combine(const Vector<T>& out, double a, const Input<T>& x, double b, const Input<T>& y) {
  require_shape("the first term", x.shape(), out.shape());
  require_shape("the second term", y.shape(), out.shape());
  map(kernels::combine<T>, out, a, x, b, y);
}

template <class T>
double mean(const Vector<T>& x) {
  return map(kernels::sum<T>, x) / static_cast<double>(x.shape().size());
}

template <class T>
double dot(const Vector<T>& x, const Input<T>& y) {
  require_shape("the second factor", y.shape(), x.shape());
  return map(kernels::dot_product<T>, x, y);
}

template <class T>
double norm(const Vector<T>& x) {
  return std::sqrt(dot(x, x));
}

template <class T>
Index count_not_finite(const Vector<T>& x) {
  return static_cast<Index>(map(kernels::count_not_finite<T>, x));
}

template <class T>
void check_finite(const char* what, const Vector<T>& x) {
  if (const Index count = count_not_finite(x); count > 0)
    throw InputError(fmt::format("{} values of {} are NaN or infinite", count, what));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define TOMOLITH_READING(T)                               \
  template class Vector<T>;                               \
  template double mean(const Vector<T>&);                 \
  template double dot(const Vector<T>&, const Input<T>&); \
  template double norm(const Vector<T>&);                 \
  template Index count_not_finite(const Vector<T>&);      \
  template void check_finite(const char*, const Vector<T>&)
#define TOMOLITH_VECTORS(T)                              \
  TOMOLITH_READING(T);                                   \
  TOMOLITH_READING(const T);                             \
  template void fill(const Vector<T>&, double);          \
  template void copy(const Input<T>&, const Vector<T>&); \
  template void combine(const Vector<T>&, double, const Input<T>&, double, const Input<T>&)
// NOLINTEND(bugprone-macro-parentheses)
TOMOLITH_VECTORS(float);
TOMOLITH_VECTORS(double);

}  // namespace tomolith
