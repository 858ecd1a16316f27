#include "tomolith/align/correlate/product.hpp"

#include <algorithm>
#include <cstring>

#include "tomolith/align/correlate/product.kernel.hpp"
#include "tomolith/align/tuned/tensor_product.hpp"
#include "tomolith/compute/build.hpp"
#include "tomolith/compute/cpu/clones.hpp"
#include "tomolith/tomo/tuned/simd_gather.hpp"

namespace tomolith {
namespace {

/// On the CPU, a piece of a block of images stays in the second cache, and that of a few references in the
/// first.
constexpr Index cpu_piece = 1024;
constexpr Index cpu_block = 64;
constexpr Index cpu_rows = 4;
constexpr Index widest_vector = 16;

/// A piece of some images and of all references.
template <class T>
struct Block {
  const T* images;  ///< Less their means, `product_pitch(length)` apart, and filled up to whole `cpu_rows`.
  Index image_count;
  const T* references;
  Index reference_count;
  Index reference_pitch;
  Index length;
  T* products;
};

/// Both factors run along the pixels, so a vector holds a part of one sum, and neither has to be transposed.
template <class T, int bytes, int columns>
TOMOLITH_FOR_EACH_ISA void multiply_block(const Block<T>& block) {
  using Vector [[gnu::vector_size(bytes)]] = T;
  constexpr Index lanes = bytes / sizeof(T);
  const Index pitch = product_pitch(block.length);
  for (Index reference = 0; reference < block.reference_count; reference += columns) {
    std::array<const T*, columns> references{};
    for (Index j = 0; j < columns; ++j)
      references[j] =
          block.references + std::min(reference + j, block.reference_count - 1) * block.reference_pitch;
    for (Index image = 0; image < block.image_count; image += cpu_rows) {
      Vector sums[cpu_rows][columns] = {};
      for (Index k = 0; k < block.length; k += lanes) {
        Vector b[columns];
#pragma GCC unroll 8
        for (Index j = 0; j < columns; ++j) std::memcpy(&b[j], references[j] + k, bytes);
#pragma GCC unroll 8
        for (Index i = 0; i < cpu_rows; ++i) {
          Vector a;
          std::memcpy(&a, block.images + (image + i) * pitch + k, bytes);
#pragma GCC unroll 8
          for (Index j = 0; j < columns; ++j) sums[i][j] += a * b[j];
        }
      }
#pragma GCC unroll 8
      for (Index i = 0; i < cpu_rows; ++i) {
#pragma GCC unroll 8
        for (Index j = 0; j < columns; ++j) {
          using Part [[gnu::vector_size(16)]] = T;
          Part parts[bytes / 16];
          const Vector sum = sums[i][j];
          std::memcpy(parts, &sum, bytes);
          for (int k = 1; k < bytes / 16; ++k) parts[0] += parts[k];
          T total = 0;
          for (std::size_t k = 0; k < 16 / sizeof(T); ++k) total += parts[0][k];
          if (image + i < block.image_count && reference + j < block.reference_count)
            block.products[(image + i) * block.reference_count + reference + j] = total;
        }
      }
    }
  }
}

template <class T>
TOMOLITH_FOR_EACH_ISA void center(const T* from, const T* usage, T mean, Index length, T* to) {
  for (Index k = 0; k < length; ++k) to[k] = from[k] - mean;
  if (usage == nullptr) return;
  for (Index k = 0; k < length; ++k) to[k] = usage[k] == 0 ? to[k] : 0;
}

template <class T>
void multiply_on_cpu(const View<const T>& images, const Moments<T>* moments, const View<const T>& references,
                     const T* usage, const View<T>& products) {
  const Shape shape = products.shape();
  const Index size = images.shape().frame_size();
  const Index blocks = divide_up(shape.y, cpu_block);
  const bool is_wide = simd_lanes() == widest_vector;
  products.device().parallel_for(shape.z * blocks, [&](Index task) {
    const Index piece = task / blocks;
    const Index start = piece * cpu_piece;
    const Index first = task % blocks * cpu_block;
    const Index count = std::min(cpu_block, shape.y - first);
    const Index length = std::min(cpu_piece, size - start);
    const Index pitch = product_pitch(length);
    const Array<T> centered(products.device(), {1, round_up(count, cpu_rows), pitch});
    for (Index i = 0; i < count; ++i) {
      T* row = centered.data() + i * pitch;
      center(images.data() + (first + i) * size + start, usage == nullptr ? usage : usage + start,
             moments[first + i].pivot + moments[first + i].offset, length, row);
      std::fill(row + length, row + pitch, 0);
    }
    std::fill(centered.data() + count * pitch, centered.data() + centered.size(), 0);
    const Block<T> block{centered.data(),
                         count,
                         references.data() + start,
                         shape.x,
                         references.shape().x,
                         length,
                         products.data() + (piece * shape.y + first) * shape.x};
    is_wide ? multiply_block<T, 64, 6>(block) : multiply_block<T, 32, 3>(block);
  });
}

}  // namespace

// An odd count of vectors keeps neighbouring rows off the same sets of the caches.
Index product_pitch(Index size) { return (divide_up(size, widest_vector) | 1) * widest_vector; }

Index product_bytes(Index references, Index size, Index element_size) {
  return references * divide_up(size, cpu_piece) * element_size;
}

template <class T>
Array<T> multiply_frames(const View<const T>& images, const View<const Moments<T>>& moments,
                         const View<const T>& references, const Pixels<T>& pixels) {
  constexpr Index tile = dialect::with_float::product_tile;
  const Device& device = references.device();
  const bool on_cpu = device.kind() == DeviceKind::cpu;
  const Index size = images.shape().frame_size();
  const Shape shape{divide_up(size, on_cpu ? cpu_piece : Index{dialect::with_float::product_piece}),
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
