#pragma once

#include <algorithm>
#include <tuple>

#include "tomolith/compute/launch.hpp"
#include "tomolith/core/ranks.hpp"
#include "tomolith/linalg/vector.hpp"

namespace tomolith {

/// Stands for a kernel's `Layout` parameter. With it, the kernel may read the next voxel along each axis,
/// diagonals included, in its const vectors. It must not write one that it reads so. Ranks must share such
/// vectors by frames. One that it reads only within a frame may be given as `local()`, which saves the
/// exchange.
struct Neighbours {
  bool periodic = false;
  Index frames_before = 1;  ///< 1, or 0 if the kernel reads none.
  Index frames_after = 1;
};

/// Stands for a `Shape` parameter that tells a kernel where its first site lies in the whole vector.
struct Corner {};

template <class T>
Ranks& ranks_of(const Vector<T>& x) {
  return x.share() ? x.share()->ranks : Ranks::alone();
}

namespace detail {

/// The device memory for pieces of an argument, or 0 unless it is a spilled vector.
template <class Given>
Index window_of(const Given& given) {
  if constexpr (requires { given.spill(); })
    return given.spill() ? std::max<Index>(1, given.spill()->window_bytes) : 0;
  return 0;
}

template <class Given>
void find_halo(const Given& given, Neighbours& halo) {
  if constexpr (std::is_same_v<Given, Neighbours>) halo = given;
}

/// The frames of one launch.
struct Piece {
  Shape whole;
  Box own;          ///< What this rank holds.
  Index first = 0;  ///< Counted from there.
  Index count = 0;
  Neighbours halo;  ///< No frames where every launch has all its neighbours in place.
  bool is_shared = false;

  bool is_haloed() const { return halo.frames_before + halo.frames_after > 0; }
};

/// An argument of all the launches. `Parameter` is the kernel's type for it.
template <class Parameter, class Given>
struct Bound {
  Bound(const Given& its_given, const Piece& /*all*/) : given(its_given) {}

  Passed<Parameter> load(const Piece& piece) const {
    const Index first = piece.own.corner.z + piece.first;
    if constexpr (std::is_same_v<Given, Neighbours>) {
      return {piece.whole, first, given.periodic, piece.is_haloed()};
    } else if constexpr (std::is_same_v<Given, Corner>) {
      return {first, piece.own.corner.y, piece.own.corner.x};
    } else {
      return static_cast<Passed<Parameter>>(given);
    }
  }
  void save(const Piece& /*piece*/) const {}
  Index spilled_frame_bytes() const { return 0; }

  const Given& given;
};

template <class Element, class T>
struct Bound<Element*, Vector<T>> {
  using Value = std::remove_const_t<T>;

  Bound(const Vector<T>& given, const Piece& all) : own(given.local()), is_cut(own.shape().z == all.count) {
    const bool is_like_first = given.shape() == all.whole && (given.share() != nullptr) == all.is_shared;
    if (!all.is_haloed() || !std::is_const_v<Element> || !is_like_first) return;
    const auto fetch = [&](Index z, Index frames) {
      Array<Value> halo(given.device(), {all.count > 0 ? frames : 0, all.whole.y, all.whole.x});
      if (frames > 0) given.read(z % all.whole.z, 0, halo);
      return halo;
    };
    before = fetch(all.own.corner.z + all.whole.z - 1, all.halo.frames_before);
    after = fetch(all.own.corner.z + all.count, all.halo.frames_after);
  }

  View<Element> load(const Piece& piece) {
    const Shape shape = own.shape();
    if (shape.size() == 0) return {};
    const Index first = is_cut ? piece.first : 0;
    const Index count = is_cut ? piece.count : shape.z;
    const Range wanted{first - before.shape().z, first + count + after.shape().z};
    const Range local{std::max<Index>(0, wanted.begin), std::min(shape.z, wanted.end)};
    if (!own.spill() && local == wanted) return own.block().frames(first, count);
    const View<Value> frames = held.reserve(own.device(), {wanted.size(), shape.y, shape.x});
    own.read(local.begin, 0, frames.frames(local.begin - wanted.begin, local.size()));
    if (wanted.begin < 0) copy<Value>(before, frames.frames(0, 1));
    if (wanted.end > shape.z) copy<Value>(after, frames.frames(wanted.size() - 1, 1));
    return frames.frames(first - wanted.begin, count);
  }

  void save(const Piece& piece) const {
    if constexpr (!std::is_const_v<Element>) {
      if (own.spill())
        own.write(is_cut ? piece.first : 0, 0, held.frames(0, is_cut ? piece.count : own.shape().z));
    }
  }
  Index spilled_frame_bytes() const { return own.spill() ? own.shape().frame_size() * Index{sizeof(T)} : 0; }

  Vector<T> own;
  bool is_cut;
  Array<Value> before;  ///< The frames next to this rank's.
  Array<Value> after;
  Array<Value> held;
};

}  // namespace detail

/// Runs an element kernel over the sites of `first`, and returns its sum over all ranks if it has one.
/// Numbers are converted to the kernel's types. Where vectors are spilled or shared, `first` is cut into
/// runs of frames, and so is every vector with as many: the kernel's `Site` then counts from the run's start.
/// Empty vectors stand for arrays that the kernel does not read.
template <class R, class... P, class T, class... Rest>
R map(const Kernel<R(dialect::Site, P...)>& kernel, const Vector<T>& first, const Rest&... rest) {
  const Box own = first.share() ? first.share()->own() : Box{{}, first.shape()};
  const Index window = std::max({detail::window_of(first), detail::window_of(rest)...});
  detail::Piece piece{first.shape(), own, 0, own.shape.z, {false, 0, 0}, first.share() != nullptr};
  if (window > 0 || first.share()) (detail::find_halo(rest, piece.halo), ...);
  const bool haloed = piece.is_haloed();
  const auto run = [&]<class... Given>(const Given&... given) {
    // Braces keep the order, which the ranks' exchanges need.
    std::tuple<detail::Bound<P, Given>...> all{detail::Bound<P, Given>(given, piece)...};
    const auto launch_all = [&](detail::Bound<P, Given>&... bound) {
      const Index frame_bytes = std::max<Index>(1, (bound.spilled_frame_bytes() + ...));
      double total = 0;
      for (; piece.first < own.shape.z && own.shape.size() > 0; piece.first += piece.count) {
        piece.count = own.shape.z - piece.first;
        if (window > 0) {
          const Index room = window / frame_bytes - (haloed ? 4 : 0);
          piece.count = std::clamp<Index>(room, 1, piece.count);
        } else if (haloed) {
          // Only the first and the last frame are copied to lie beside their halos.
          piece.count = piece.first == 0 ? 1 : std::max<Index>(1, piece.count - 1);
        }
        const auto call = [&] {
          return launch(first.device(), kernel, {piece.count, own.shape.y, own.shape.x},
                        bound.load(piece)...);
        };
        if constexpr (std::is_void_v<R>) {
          call();
        } else {
          total += call();
        }
        (bound.save(piece), ...);
      }
      return total;
    };
    return std::apply(launch_all, all);
  };
  const double total = run(first, rest...);
  if constexpr (!std::is_void_v<R>) return static_cast<R>(ranks_of(first).sum(total));
}

}  // namespace tomolith
