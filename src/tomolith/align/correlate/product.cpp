#include "tomolith/align/correlate/product.hpp"

#include <algorithm>
#include <array>

#include "tomolith/align/correlate/product.kernel.hpp"
#include "tomolith/align/tuned/tensor_product.hpp"
#include "tomolith/compute/build.hpp"
#include "tomolith/compute/cpu/clones.hpp"
#include "tomolith/tomo/tuned/simd_gather.hpp"

namespace tomolith {
namespace {

/// On the CPU, a piece of a block of images stays in the second cache, and that of a few references in the
/// first. Sums in `T` run over one piece, and then over the pieces of a stretch.
constexpr Index cpu_piece = 512;
constexpr Index cpu_stretch = 16 * cpu_piece;
constexpr Index cpu_block = 128;
constexpr Index cpu_rows = 6;
constexpr Index widest_vector = 16;

/// One stretch of the pixels of some images and of all references.
template <class T>
struct Block {
  const T* images;
  const Moments<T>* moments;
  Shape shape;  ///< (image, reference, pixel)
  Index image_pitch;
  const T* references;
  Index reference_pitch;
  const T* usage;
  T* products;
};

/// Copies a piece of the images from `first` on, less their means, as (pixel, image).
template <Index width, class T>
void pack(const Block<T>& block, Index first, Index start, Index length, T* __restrict panel) {
  std::array<const T*, width> rows{};
  std::array<T, width> means{};
  for (Index i = 0; i < width; ++i) {
    const Index image = std::min(first + i, block.shape.z - 1);
    rows[i] = block.images + image * block.image_pitch + start;
    means[i] = block.moments[image].pivot + block.moments[image].offset;
  }
  for (Index k = 0; k < length; ++k) {
#pragma GCC unroll 32
    for (Index i = 0; i < width; ++i) panel[k * width + i] = rows[i][k] - means[i];
  }
  if (block.usage == nullptr) return;
  for (Index k = 0; k < length; ++k) {
    if (block.usage[start + k] != 0) std::fill_n(panel + k * width, width, 0);
  }
}

/// The images lie in the lanes of two vectors, so the references are read where they are.
template <class T, int bytes>
TOMOLITH_FOR_EACH_ISA void multiply_block(const Device& device, const Block<T>& block) {
  using Vector [[gnu::vector_size(bytes), gnu::may_alias]] = T;
  constexpr Index width = 2 * bytes / sizeof(T);
  const auto [images, references, pixels] = block.shape;
  const Array<T> panels(device, {1, round_up(images, width), cpu_piece});
  const Array<T> totals(device, {1, round_up(references, cpu_rows), round_up(images, width)});
  std::fill_n(totals.data(), totals.size(), 0);
  for (Index start = 0; start < pixels; start += cpu_piece) {
    const Index length = std::min(cpu_piece, pixels - start);
    for (Index image = 0; image < images; image += width)
      pack<width>(block, image, start, length, panels.data() + image * cpu_piece);
    for (Index reference = 0; reference < references; reference += cpu_rows) {
      const auto row = [&](Index j) {
        return block.references + std::min(reference + j, references - 1) * block.reference_pitch + start;
      };
      std::array<const T*, cpu_rows> rows{};
      for (Index j = 0; j < cpu_rows; ++j) rows[j] = row(j);
      for (Index image = 0; image < images; image += width) {
        const auto* panel = reinterpret_cast<const Vector*>(panels.data() + image * cpu_piece);
        const T* ahead = row(cpu_rows + image / width % cpu_rows);
        Vector sums[cpu_rows][2] = {};
        for (Index k = 0; k < length; ++k) {
          __builtin_prefetch(ahead + k, 0, 2);
#pragma GCC unroll 8
          for (Index j = 0; j < cpu_rows; ++j) {
            sums[j][0] += rows[j][k] * panel[2 * k];
            sums[j][1] += rows[j][k] * panel[2 * k + 1];
          }
        }
#pragma GCC unroll 8
        for (Index j = 0; j < cpu_rows; ++j) {
          auto* total = reinterpret_cast<Vector*>(totals.data() + (reference + j) * totals.shape().x + image);
          total[0] += sums[j][0];
          total[1] += sums[j][1];
        }
      }
    }
  }
  for (Index image = 0; image < images; ++image) {
    for (Index j = 0; j < references; ++j)
      block.products[image * references + j] = totals.data()[j * totals.shape().x + image];
  }
}

template <class T>
void multiply_on_cpu(const View<const T>& images, const Moments<T>* moments, const View<const T>& references,
                     const T* usage, const View<T>& products) {
  const Device& device = products.device();
  const Shape shape = products.shape();
  const Index size = images.shape().frame_size();
  // Smaller blocks where whole ones would leave threads idle.
  const Index height =
      std::min(cpu_block, round_up(divide_up(shape.y * shape.z, device.threads()), 2 * widest_vector));
  const Index blocks = divide_up(shape.y, height);
  const bool is_wide = simd_lanes() == widest_vector;
  device.parallel_for(shape.z * blocks, [&](Index task) {
    const Index stretch = task / blocks;
    const Index start = stretch * cpu_stretch;
    const Index first = task % blocks * height;
    const Block<T> block{images.data() + first * size + start,
                         moments + first,
                         {std::min(height, shape.y - first), shape.x, std::min(cpu_stretch, size - start)},
                         size,
                         references.data() + start,
                         references.shape().x,
                         usage == nullptr ? usage : usage + start,
                         products.data() + (stretch * shape.y + first) * shape.x};
    is_wide ? multiply_block<T, 64>(device, block) : multiply_block<T, 32>(device, block);
  });
}

}  // namespace

// An odd count of vectors keeps neighbouring rows off the same sets of the caches.
Index product_pitch(Index size) { return (divide_up(size, widest_vector) | 1) * widest_vector; }

Index product_bytes(Index references, Index size, Index element_size) {
  // On the CPU the pieces are fewer, but those at work are held twice.
  return references * (divide_up(size, dialect::with_float::product_piece) + 1) * element_size;
}

template <class T>
Array<T> multiply_frames(const View<const T>& images, const View<const Moments<T>>& moments,
                         const View<const T>& references, const Pixels<T>& pixels) {
  constexpr Index tile = dialect::with_float::product_tile;
  const Device& device = references.device();
  const bool on_cpu = device.kind() == DeviceKind::cpu;
  const Index size = images.shape().frame_size();
  const Shape shape{divide_up(size, on_cpu ? cpu_stretch : Index{dialect::with_float::product_piece}),
                    images.shape().z, references.shape().z};
  Array<T> products(device, shape);
  if constexpr (has_cuda && std::is_same_v<T, float>) {
    const bool is_queued = device.kind() == DeviceKind::cuda &&
                           tensor::multiply_on_tensor_cores(
                               device, {images.data(), moments.template as<const T>().data(),
                                        pixels.usage().data(), size, references.data(), references.shape().x,
                                        dialect::with_float::product_piece, shape, products.data()});
    if (is_queued) return products;
  }
  if (on_cpu) {
    multiply_on_cpu<T>(images, moments.data(), references, pixels.usage().data(), products);
  } else {
    static_assert(sizeof(Moments<T>) == 4 * sizeof(T));
    launch_groups(
        device, kernels::multiply_tiles<T>, {shape.z, divide_up(shape.y, tile), divide_up(shape.x, tile)},
        4 * dialect::with_float::product_side, images, moments.template as<const T>(), size, pixels.usage(),
        pixels.usage().size() > 0, references, references.shape().x, shape, products);
  }
  return products;
}

template Array<float> multiply_frames(const View<const float>&, const View<const Moments<float>>&,
                                      const View<const float>&, const Pixels<float>&);
template Array<double> multiply_frames(const View<const double>&, const View<const Moments<double>>&,
                                       const View<const double>&, const Pixels<double>&);

}  // namespace tomolith
