#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "tomolith/compute/address.hpp"
#include "tomolith/compute/device.hpp"

namespace tomolith {

namespace detail {

/// Null for an empty shape. Throws for a negative or overflowing one.
void* allocate(const Device& device, Shape shape, Index element_size);
void release(const Device& device, void* memory) noexcept;
/// Throws unless `count` elements from `first` lie within `size`.
void require_part(Index first, Index count, Index size);

}  // namespace detail

/// Contiguous elements on a device, which something else owns. Like a span, a const view can still be
/// written.
template <class T>
class View {
 public:
  View() = default;
  View(Device device, Address address, Shape shape)
      : device_(std::move(device)), address_(address), shape_(shape) {}
  /// Over memory that `device`, the CPU or CUDA, addresses directly.
  View(Device device, T* data, Shape shape)
      : View(std::move(device), Address{const_cast<std::remove_const_t<T>*>(data)}, shape) {}
  template <class Mutable>
    requires std::is_same_v<const Mutable, T>
  View(const View<Mutable>& other) : View(other.device(), other.address(), other.shape()) {}

  const Device& device() const { return device_; }
  Address address() const { return address_; }
  Shape shape() const { return shape_; }
  Index size() const { return shape_.size(); }
  Index bytes() const { return size() * Index{sizeof(T)}; }
  /// Meaningless on OpenCL, and only for kernels on CUDA.
  T* data() const { return static_cast<T*>(address_.pointer()); }

  /// The same elements for another queue of their device.
  View on(const Device& queue) const { return {queue, address_, shape_}; }
  /// The elements from `first` on, as `shape`.
  View part(Index first, Shape shape) const {
    detail::require_part(first, shape.size(), size());
    return {device_, Address{address_.memory, address_.offset + first * Index{sizeof(T)}}, shape};
  }
  View frames(Index first, Index count) const {
    return part(first * shape_.frame_size(), {count, shape_.y, shape_.x});
  }
  /// The same bytes as another type. Rows keep their length in bytes.
  template <class Other>
  View<Other> as() const {
    return {device_, address_, {shape_.z, shape_.y, shape_.x * Index{sizeof(T)} / Index{sizeof(Other)}}};
  }

 private:
  Device device_;
  Address address_;
  Shape shape_;
};

/// Owns uninitialised elements on a device, and is a view of them.
template <class T>
class Array : public View<T> {
 public:
  Array() = default;
  Array(const Device& device, Shape shape)
      : View<T>(device, Address{detail::allocate(device, shape, sizeof(T))}, shape) {}
  Array(Array&& other) noexcept : View<T>(std::exchange<View<T>>(other, {})) {}
  Array& operator=(Array&& other) noexcept {
    std::swap<View<T>>(*this, other);
    return *this;
  }
  ~Array() { detail::release(this->device(), this->address().memory); }

  /// A workspace: a view of `shape`, for which the array grows if it must. The content is then lost.
  View<T> reserve(const Device& device, Shape shape) {
    if (shape.size() > this->size()) {
      *this = Array();
      *this = Array(device, shape);
    }
    return {device, this->address(), shape};
  }
};

namespace detail {

void upload(const void* from, const View<std::byte>& to);
void download(const View<const std::byte>& from, void* to);
void copy(const View<const std::byte>& from, const View<std::byte>& to);

}  // namespace detail

/// Copies `to.size()` elements from the host.
template <class T>
void upload(const T* from, const View<T>& to) {
  detail::upload(from, to.template as<std::byte>());
}

template <class T>
void download(const View<T>& from, std::remove_const_t<T>* to) {
  detail::download(from.template as<const std::byte>(), to);
}

/// Copies between equal shapes on one device, in the queue of `to`.
template <class T>
void copy(const std::type_identity_t<View<const T>>& from, const View<T>& to) {
  require_shape("the source", from.shape(), to.shape());
  detail::copy(from.template as<const std::byte>(), to.template as<std::byte>());
}

template <class T>
Array<T> to_device(const Device& device, const std::vector<T>& values, Shape shape) {
  detail::require_part(0, shape.size(), std::ssize(values));
  Array<T> array(device, shape);
  upload(values.data(), array);
  return array;
}

template <class T>
Array<T> to_device(const Device& device, const std::vector<T>& values) {
  return to_device(device, values, {1, 1, std::ssize(values)});
}

template <class T>
std::vector<std::remove_const_t<T>> to_host(const View<T>& view) {
  std::vector<std::remove_const_t<T>> values(view.size());
  download(view, values.data());
  return values;
}

/// Fills `to` a few frames at a time: `produce(first, count, host)` runs on several threads at once while
/// other frames travel. On the CPU, `host` points into `to` itself.
void stream_in(const View<std::byte>& to, const std::function<void(Index, Index, std::byte*)>& produce);
/// The reverse: hands each frame of `from` to `consume(first, count, host)` once, in no fixed order.
void stream_out(const View<const std::byte>& from,
                const std::function<void(Index, Index, const std::byte*)>& consume);

}  // namespace tomolith
