#include "tomolith/align/correlator.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/align/correlate/product.hpp"
#include "tomolith/align/correlate/sharing.hpp"
#include "tomolith/compute/elementwise.kernel.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/core/monitor.hpp"

namespace tomolith {
namespace {

/// Up to this many references, one pass over the images for each beats the matrix product.
constexpr Index most_passes = 4;

template <class T>
Index workspace_per_image(Shape references) {
  const Index size = references.frame_size();
  return Pixels<T>::memory({1, 1, size}) + references.z * Index{sizeof(T)} +
         (references.z > most_passes ? product_bytes(references.z, size, sizeof(T)) : 0);
}

}  // namespace

template <class T>
struct Correlator<T>::State {
  Device device;
  Shape shape;
  CorrelatorOptions options;
  Pixels<T> pixels;
  Array<Moments<T>> moments;
  Array<T> references;  ///< Standardised.

  /// Calls `body(first, count)` for runs of images whose workspace fits.
  void in_runs(const View<const T>& images, const auto& body) const {
    require_same_size("the images", images.shape(), shape);
    const Index total = images.shape().z;
    Index run = std::max<Index>(options.memory / workspace_per_image<T>(shape), 1);
    if (run > 128) run -= run % 128;  // Whole tiles.
    for (Index first = 0; first < total; first += run) {
      Interruptible::monitor().check();
      body(first, std::min(run, total - first));
    }
  }

  void score(const View<const T>& images, const View<T>& scores) const {
    if (shape.z <= most_passes) {
      for (Index k = 0; k < shape.z; ++k) {
        const Array<Moments<T>> own = pixels.measure(images, references.frames(k, 1));
        launch(device, kernels::score_moments<T>, own.shape(), own, moments, k, shape.z, options.normalize,
               scores);
      }
      return;
    }
    const Array<Moments<T>> own = pixels.measure(images);
    const Array<T> products = multiply_frames<T>(images, own, references, pixels);
    launch(device, kernels::score_products<T>, spread(scores.size()), products, products.shape(),
           pixels.count(), own, moments, options.normalize, scores);
  }
};

template <class T>
Correlator<T>::Correlator(const View<const T>& references, const CorrelatorOptions& options,
                          const View<const float>& mask) {
  const Shape shape = references.shape();
  if (shape.z == 0) throw InputError("there is no reference");
  const Device& device = references.device();
  Pixels<T> pixels(device, shape, mask);
  Array<Moments<T>> moments = pixels.measure(references);
  require_finite<T>(references, pixels, moments);
  Array<T> standard(device, {shape.z, 1, product_pitch(shape.frame_size())});
  launch(device, kernels::fill<T>, {1, 1, standard.size()}, standard, 0);
  pixels.standardize(references, moments, standard, shape.z <= most_passes ? NAN : 0);
  state_ = std::make_shared<State>(
      State{device, shape, options, std::move(pixels), std::move(moments), std::move(standard)});
}

template <class T>
const Device& Correlator<T>::device() const {
  return state_->device;
}

template <class T>
Shape Correlator<T>::shape() const {
  return state_->shape;
}

template <class T>
const CorrelatorOptions& Correlator<T>::options() const {
  return state_->options;
}

template <class T>
void Correlator<T>::score(const View<const T>& images, const View<T>& scores) const {
  const Index columns = shape().z;
  require_shape("the scores", {1, 1, scores.size()}, {1, 1, images.shape().z * columns});
  state_->in_runs(images, [&](Index first, Index count) {
    state_->score(images.frames(first, count), scores.part(first * columns, {1, count, columns}));
  });
}

template <class T>
void Correlator<T>::best(const View<const T>& images, Index count, const View<std::int32_t>& indices,
                         const View<T>& scores) const {
  const Index columns = shape().z;
  if (count < 1 || count > std::min(columns, most_matches)) {
    throw InputError(fmt::format("the best {} of {} references cannot be listed; ask for 1 to {}", count,
                                 columns, std::min(columns, most_matches)));
  }
  require_shape("the scores", {1, 1, scores.size()}, {1, 1, images.shape().z * count});
  require_shape("the indices", {1, 1, indices.size()}, {1, 1, scores.size()});
  state_->in_runs(images, [&](Index first, Index rows) {
    const Array<T> all(device(), {1, rows, columns});
    state_->score(images.frames(first, rows), all);
    launch(device(), kernels::keep_best<T>, spread(rows), all, rows, columns, count,
           indices.part(first * count, {1, rows, count}), scores.part(first * count, {1, rows, count}));
  });
}

template <class T>
Index Correlator<T>::memory(Shape references, Index images, const CorrelatorOptions& options) {
  const Index each = workspace_per_image<T>(references);
  return (references.z + 1) * product_pitch(references.frame_size()) * Index{sizeof(T)} +
         Pixels<T>::memory(references) + std::min(images * each, std::max(options.memory, each));
}

template class Correlator<float>;
template class Correlator<double>;

}  // namespace tomolith
