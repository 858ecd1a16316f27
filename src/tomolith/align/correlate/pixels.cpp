#include "tomolith/align/correlate/pixels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tomolith/align/correlate/sharing.hpp"
#include "tomolith/compute/cpu/clones.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

using dialect::with_double::add_pixel;
using dialect::with_double::pivot_of;
using dialect::with_float::add_pixel;
using dialect::with_float::pivot_of;

constexpr Index piece_size = dialect::with_float::piece_size;
constexpr Index fold_size = dialect::with_float::fold_size;
constexpr Index team_count = dialect::with_float::team_count;
constexpr Index team_pitch = dialect::with_float::team_pitch;
/// The pixels that a CPU thread takes at a time.
constexpr Index share = 16 * piece_size;

/// `add_pixel` on vectors. Its choice would keep a plain loop scalar.
template <class T, bool has_reference>
TOMOLITH_FOR_EACH_ISA void tally_on_cpu(const T* pixels, const T* reference, Index length, T pivot,
                                        double* out) {
  using Vector [[gnu::vector_size(32)]] = T;
  constexpr Index lanes = sizeof(Vector) / sizeof(T);
  constexpr Index ways = 4;
  Vector sum[ways] = {}, squares[ways] = {}, cross[ways] = {};
  Index k = 0;
  for (; k + ways * lanes <= length; k += ways * lanes) {
#pragma GCC unroll 4
    for (Index j = 0; j < ways; ++j) {
      Vector difference;
      std::memcpy(&difference, pixels + k + j * lanes, sizeof difference);
      difference -= pivot;
      if constexpr (has_reference) {
        Vector against;
        std::memcpy(&against, reference + k + j * lanes, sizeof against);
        const auto counts = against == against;  // NOLINT(misc-redundant-expression): false for NaN.
        difference = counts ? difference : 0;
        cross[j] += (counts ? against : 0) * difference;
      }
      sum[j] += difference;
      squares[j] += difference * difference;
    }
  }
  std::array<T, 3> rest{};
  for (; k < length; ++k)
    add_pixel(&rest[0], &rest[1], &rest[2], pixels[k], pivot, has_reference ? reference[k] : 0);
  const Vector totals[] = {(sum[0] + sum[1]) + (sum[2] + sum[3]),
                           (squares[0] + squares[1]) + (squares[2] + squares[3]),
                           (cross[0] + cross[1]) + (cross[2] + cross[3])};
  for (std::size_t i = 0; i < rest.size(); ++i) {
    double total = rest[i];
    for (Index lane = 0; lane < lanes; ++lane) total += totals[i][lane];
    out[i] = total;
  }
}

template <class T>
bool is_aligned(const View<const T>& view) {
  if (view.size() == 0) return true;
  const Address address = view.address();
  const bool is_pointer = view.device().kind() != DeviceKind::opencl;
  return ((is_pointer ? reinterpret_cast<std::uintptr_t>(address.memory) : 0) + address.offset) % 16 == 0;
}

}  // namespace

void require_same_size(const char* what, Shape frames, Shape reference) {
  if (frames.y == reference.y && frames.x == reference.x) return;
  throw InputError(fmt::format("the size of {} is {} x {}, but that of the reference is {} x {}", what,
                               frames.y, frames.x, reference.y, reference.x));
}

template <class T>
Pixels<T>::Pixels(const Device& device, Shape frame, const View<const float>& mask)
    : device_(device), size_(frame.frame_size()), count_(size_) {
  if (size_ == 0) throw InputError("the reference has no pixels");
  // Uneven steps, so that the three lie in no common row or column.
  const auto ranks = [this] { return std::array{count_ * 11 / 61, count_ * 31 / 61, count_ * 53 / 61}; };
  std::array places = ranks();
  if (mask.size() > 0) {
    require_same_size("the mask", mask.shape(), frame);
    if (mask.shape().z != 1)
      throw InputError(fmt::format("the mask has {} frames; give one", mask.shape().z));
    const std::vector<float> weights = to_host(mask);
    count_ = size_ - std::ranges::count(weights, 0.0F);
    if (count_ == 0) throw InputError("the mask leaves no pixel to use; those that are not 0 are used");
    const std::array wanted = ranks();
    std::vector<T> usage(size_, NAN);
    for (Index i = 0, rank = 0; i < size_; ++i) {
      if (std::isnan(weights[i]))
        throw InputError(fmt::format("the mask is NaN in row {}, column {}", i / frame.x, i % frame.x));
      if (weights[i] == 0) continue;
      usage[i] = 0;
      for (std::size_t k = 0; k < places.size(); ++k) places[k] = rank == wanted[k] ? i : places[k];
      ++rank;
    }
    usage_ = to_device(device, usage);
  }
  probes_ = {places[0], places[1], places[2]};
}

template <class T>
Array<Moments<T>> Pixels<T>::measure(const View<const T>& frames, const View<const T>& reference) const {
  const Index count = frames.shape().z;
  const View<const T> against = reference.size() > 0 ? reference : usage();
  const bool has_reference = against.size() > 0;
  Array<double> pieces(device_, {divide_up(size_, piece_size), count, 3});
  const Index items = pieces.shape().z * count;
  if (device_.kind() == DeviceKind::cpu) {
    require_device(frames.device(), device_);
    const Index run = share / std::min(size_, piece_size);
    device_.parallel_for(divide_up(items, run), [&](Index part) {
      for (Index item = part * run; item < std::min(items, (part + 1) * run); ++item) {
        const Index frame = item / pieces.shape().z;
        const Index piece = item % pieces.shape().z;
        const Index start = piece * piece_size;
        const T* pixels = frames.data() + frame * size_;
        const Index length = std::min(piece_size, size_ - start);
        double* out = pieces.data() + 3 * (piece * count + frame);
        if (has_reference) {
          tally_on_cpu<T, true>(pixels + start, against.data() + start, length, pivot_of(pixels, probes_),
                                out);
        } else {
          tally_on_cpu<T, false>(pixels + start, nullptr, length, pivot_of(pixels, probes_), out);
        }
      }
    });
  } else {
    launch_groups(device_, kernels::tally_pieces<T>, {1, 1, divide_up(items, team_count)},
                  3 * team_count * team_pitch, frames, count, size_, probes_, against, has_reference,
                  size_ % 4 == 0 && is_aligned(frames) && is_aligned(against), pieces);
  }
  while (pieces.shape().z > fold_size) {
    Array<double> folded(device_, {divide_up(pieces.shape().z, fold_size), count, 3});
    launch(device_, kernels::fold_pieces<T>, spread(folded.size()), pieces, pieces.shape().z, 3 * count,
           folded);
    pieces = std::move(folded);
  }
  Array<Moments<T>> moments(device_, {1, 1, count});
  launch(device_, kernels::finish_moments<T>, spread(count), pieces, pieces.shape().z, frames, count, size_,
         count_, probes_, moments);
  return moments;
}

template <class T>
Index Pixels<T>::memory(Shape frames) {
  return frames.z *
         (4 * divide_up(frames.frame_size(), piece_size) * Index{sizeof(double)} + Index{sizeof(Moments<T>)});
}

template <class T>
void Pixels<T>::standardize(const View<const T>& frames, const View<const Moments<T>>& moments,
                            const View<T>& out, std::optional<T> outside) const {
  launch(device_, kernels::standardize_frames<T>, {1, frames.shape().z, size_}, frames, moments, usage(),
         usage_.size() > 0, !outside, outside.value_or(0), out, out.shape().frame_size());
}

template <class T>
Array<T> Pixels<T>::standardized(const View<const T>& frames) const {
  Array<T> out(device_, frames.shape());
  standardize(frames, measure(frames), out);
  return out;
}

template <class T>
void require_finite(const View<const T>& references, const Pixels<T>& pixels,
                    const View<const Moments<T>>& moments) {
  const std::vector<Moments<T>> all = to_host(moments);
  const Index frame =
      std::ranges::find_if(all, [](const Moments<T>& m) { return std::isnan(m.deviation); }) - all.begin();
  if (frame == std::ssize(all)) return;
  const std::string name = all.size() == 1 ? "the reference" : fmt::format("reference {}", frame);
  const std::vector<T> values = to_host(references.frames(frame, 1));
  const std::vector<T> usage =
      pixels.usage().size() > 0 ? to_host(pixels.usage()) : std::vector<T>(values.size());
  const Index width = references.shape().x;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (usage[i] == 0 && !std::isfinite(values[i])) {
      throw InputError(fmt::format("{} is {} in row {}, column {}; repair that pixel or mask it", name,
                                   values[i], i / width, i % width));
    }
  }
  throw InputError(fmt::format("the values of {} are too large to square; scale them down", name));
}

template class Pixels<float>;
template class Pixels<double>;
template void require_finite(const View<const float>&, const Pixels<float>&,
                             const View<const Moments<float>>&);
template void require_finite(const View<const double>&, const Pixels<double>&,
                             const View<const Moments<double>>&);

}  // namespace tomolith
