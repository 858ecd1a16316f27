#pragma once

#include <algorithm>

#include "tomolith/compute/launch.hpp"
#include "tomolith/linalg/vector.hpp"

namespace tomolith {

/// Stands for a kernel's `Layout` parameter. With it, the kernel may read the next voxel along each axis,
/// diagonals included, in its const vectors. It must not write one that it reads so.
struct Neighbours {
  bool periodic = false;
};

namespace detail {

/// The frames of one launch.
struct Piece {
  Shape whole;
  Index first = 0;
  Index count = 0;
  bool haloed = false;
};

/// An argument as one launch sees it. `Parameter` is the kernel's type for it.
template <class Parameter, class Given>
struct Bound {
  Bound(const Given& given, const Piece& /*piece*/) : value(static_cast<Passed<Parameter>>(given)) {}
  void save() const {}
  static Index spilled_frame_bytes(const Given& /*given*/) { return 0; }

  Passed<Parameter> value;
};

template <>
struct Bound<dialect::Layout, Neighbours> {
  Bound(Neighbours given, const Piece& piece)
      : value{piece.whole, piece.first, given.periodic, piece.haloed} {}
  void save() const {}
  static Index spilled_frame_bytes(Neighbours /*given*/) { return 0; }

  dialect::Layout value;
};

template <class Element, class T>
struct Bound<Element*, Vector<T>> {
  Bound(const Vector<T>& given, const Piece& piece) : vector(given) {
    const Shape shape = given.shape();
    const bool is_cut = shape.z == piece.whole.z;
    const Index count = is_cut ? piece.count : shape.z;
    const Index halo = piece.haloed && is_cut && std::is_const_v<Element> ? 1 : 0;
    first = is_cut ? piece.first : 0;
    if (count == 0) return;
    if (!given.spill() && halo == 0) {
      value = given.block().frames(first, count);
      return;
    }
    held = Array<std::remove_const_t<T>>(given.device(), {count + 2 * halo, shape.y, shape.x});
    given.read(first, 0, held.frames(halo, count));
    if (halo > 0) {
      given.read((first + shape.z - 1) % shape.z, 0, held.frames(0, 1));
      given.read((first + count) % shape.z, 0, held.frames(count + 1, 1));
    }
    value = held.frames(halo, count);
  }

  void save() const {
    if constexpr (!std::is_const_v<Element>) {
      if (held.size() > 0) vector.write(first, 0, held);
    }
  }
  static Index spilled_frame_bytes(const Vector<T>& given) {
    return given.spill() ? given.shape().frame_size() * Index{sizeof(T)} : 0;
  }

  const Vector<T>& vector;
  Index first = 0;
  Array<std::remove_const_t<T>> held;
  View<Element> value;
};

}  // namespace detail

/// Runs an element kernel over the sites of `first`, and returns its sum if it has one. Numbers are converted
/// to the kernel's types. A spilled `first` is cut into runs of frames, and so is every vector with as many
/// frames: `s.i` and `s.z` then count from the run's start. Empty vectors stand for arrays that the kernel
/// does not read.
template <class R, class... P, class T, class... Rest>
R map(const Kernel<R(dialect::Site, P...)>& kernel, const Vector<T>& first, const Rest&... rest) {
  const Shape whole = first.shape();
  const auto run = [&]<class... Given>(const Given&... given) {
    const bool haloed = first.spill() && (std::is_same_v<Given, Neighbours> || ...);
    const Index frame_bytes = (detail::Bound<P, Given>::spilled_frame_bytes(given) + ...);
    const Index frames =
        first.spill() ? std::max<Index>(1, first.spill()->window_bytes / frame_bytes - (haloed ? 2 : 0))
                      : whole.z;
    double total = 0;
    for (Index start = 0; start < whole.z; start += frames) {
      const detail::Piece piece{whole, start, std::min(frames, whole.z - start), haloed};
      [&](const detail::Bound<P, Given>&... bound) {
        const auto call = [&] {
          return launch(first.device(), kernel, {piece.count, whole.y, whole.x}, bound.value...);
        };
        if constexpr (std::is_void_v<R>) {
          call();
        } else {
          total += call();
        }
        (bound.save(), ...);
      }({given, piece}...);
    }
    return total;
  };
  return static_cast<R>(run(first, rest...));
}

}  // namespace tomolith
