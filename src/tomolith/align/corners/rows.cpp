// On the CPU, neighbouring pixels of a row fill the vector lanes, and a block of them leaves the disc as soon
// as none can respond.
#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "tomolith/align/corners/search.hpp"
#include "tomolith/compute/cpu/clones.hpp"

namespace tomolith::corners {
namespace {

constexpr int block_size = 16;
constexpr Index band_height = 64;  ///< The rows that a thread takes at a time.

/// From a pixel to its neighbours, nearest first. They come in fours, as the disc is the same every quarter
/// turn.
std::vector<Index> steps_in_disc(const Susan& susan) {
  std::vector<std::pair<int, Index>> ordered;
  for (int y = 1 - susan.radius; y < susan.radius; ++y) {
    for (int x = 1 - susan.radius; x < susan.radius; ++x) {
      const int square = x * x + y * y;
      if (square > 0 && square < susan.radius * susan.radius)
        ordered.emplace_back(square, Index{y} * susan.width + x);
    }
  }
  std::ranges::sort(ordered);
  std::vector<Index> steps(ordered.size());
  std::ranges::transform(ordered, steps.begin(), [](const auto& pair) { return pair.second; });
  return steps;
}

// g++ does not vectorise a loop that it has unrolled whole, so those over lanes ask for less.

/// The sum of `susan_bound` over `n` neighbours is `2 n - slope * sum(clamp(|difference|))`. Comparing the
/// bits as integers takes one instruction, where floats would take several for the sake of NaN.
template <int lanes>
bool may_respond(const Susan& susan, std::span<const Index> steps, const float* pixels) {
  const int near = std::bit_cast<int>(1 / susan.slope);
  const int far = std::bit_cast<int>(2 / susan.slope);
  std::array<float, lanes> distances{};
  float count = 0;
  for (std::size_t done = 0; done < steps.size(); done += 4) {
#pragma GCC unroll 2
    for (int i = 0; i < lanes; ++i) {
      const auto distance = [&](int k) {
        const int bits = std::bit_cast<int>(std::abs(pixels[i + steps[done + k]] - pixels[i]));
        return std::bit_cast<float>(dialect::clamp(bits, near, far));
      };
      distances[i] += (distance(0) + distance(1)) + (distance(2) + distance(3));
    }
    count += 4;
    if (count < susan.enough) continue;
    int open = 0;
#pragma GCC unroll 2
    for (int i = 0; i < lanes; ++i)
      open |= -static_cast<int>(2 * count - susan.slope * distances[i] < susan.enough);
    if (open == 0) return false;
  }
  return true;
}

template <int lanes>
void respond(const Susan& susan, std::span<const Index> steps, const float* pixels, float* __restrict out) {
  std::array<int, lanes> sizes;
  std::array<float, lanes> spoilt;
  const auto keep = [&](int i, dialect::SusanArea area) {
    sizes[i] = area.size;
    spoilt[i] = area.spoilt;
  };
#pragma GCC unroll 2
  for (int i = 0; i < lanes; ++i) keep(i, dialect::susan_centre(pixels[i]));
  for (std::size_t done = 0; done < steps.size(); done += 4) {
#pragma GCC unroll 2
    for (int i = 0; i < lanes; ++i) {
      const auto grown = [&](dialect::SusanArea area, int k) {
        return dialect::susan_grown(susan, area, pixels[i + steps[done + k]] - pixels[i]);
      };
      keep(i, grown(grown(grown(grown({sizes[i], spoilt[i]}, 0), 1), 2), 3));
    }
  }
#pragma GCC unroll 2
  for (int i = 0; i < lanes; ++i) out[i] = dialect::susan_score(susan, {sizes[i], spoilt[i]});
}

template <int lanes>
void respond_in_blocks(const Susan& susan, std::span<const Index> steps, const float* row, float* out) {
  const int end = susan.width - susan.edge;
  for (int next = susan.edge; next < end; next += lanes) {
    const int x = std::min(next, end - lanes);  // The last block overlaps the one before.
    if (may_respond<lanes>(susan, steps, row + x)) respond<lanes>(susan, steps, row + x, out + x);
  }
}

TOMOLITH_FOR_EACH_ISA void respond_in_row(Susan susan, std::span<const Index> steps, const float* image,
                                          Index y, float* out) {
  std::fill_n(out, susan.width, 0.0F);
  if (y < susan.edge || y >= susan.height - susan.edge) return;
  if (susan.width - 2 * susan.edge >= block_size) {
    respond_in_blocks<block_size>(susan, steps, image + y * susan.width, out);
  } else {
    respond_in_blocks<1>(susan, steps, image + y * susan.width, out);
  }
}

/// Appends the peaks of the middle row. The rows have room for a block past their ends.
TOMOLITH_FOR_EACH_ISA void list_peaks(Susan susan, std::array<float*, 3> rows, Index frame, int y,
                                      std::vector<Index>& keys) {
  const auto [above, here, below] = rows;
  const int end = susan.width - susan.edge - 1;
  for (int x = susan.edge + 1; x < end; x += block_size) {
    static constexpr auto bits = [] {
      std::array<unsigned, block_size> powers{};
      for (int i = 0; i < block_size; ++i) powers[i] = 1U << i;
      return powers;
    }();
    unsigned peaks = 0;
#pragma GCC unroll 2
    for (Index i = 0; i < block_size; ++i)
      peaks |= bits[i] &
               -static_cast<unsigned>(dialect::susan_is_peak(above + x + i, here + x + i, below + x + i));
    for (; peaks != 0; peaks &= peaks - 1) {
      const int column = x + std::countr_zero(peaks);
      if (column < end) keys.push_back(dialect::susan_key(susan, frame, column, y, here[column]));
    }
  }
}

/// The peaks of the rows from `first`, in the order of the pixels.
std::vector<Index> search_band(const Susan& susan, std::span<const Index> steps, const float* image,
                               Index frame, int first) {
  const Index pitch = susan.width + block_size;
  std::vector<float> memory(3 * pitch);
  std::array rows{memory.data(), memory.data() + pitch, memory.data() + 2 * pitch};
  std::vector<Index> keys;
  for (int y = first - 1; y <= std::min<Index>(first + band_height, susan.height - susan.edge - 1); ++y) {
    std::ranges::rotate(rows, rows.begin() + 1);
    respond_in_row(susan, steps, image, y, rows[2]);
    if (y > first) list_peaks(susan, rows, frame, y - 1, keys);
  }
  return keys;
}

void keep_best_of_cells(const Susan& susan, int cell, std::vector<Index>& keys) {
  const Index across = divide_up(susan.width, cell);
  std::vector<Index> best(across * divide_up(susan.height, cell), std::numeric_limits<Index>::max());
  const auto best_near = [&](Index key) -> Index& {
    return best[dialect::susan_key_y(susan, key) / cell * across + dialect::susan_key_x(susan, key) / cell];
  };
  for (const Index key : keys) best_near(key) = std::min(best_near(key), key);
  std::erase_if(keys, [&](Index key) { return key != best_near(key); });
}

/// A radix sort. It is stable, so keys in the order of their pixels need sorting only by score.
void sort_by_score(const Susan& susan, std::vector<Index>& keys) {
  constexpr int digit_bits = 8;
  std::vector<Index> sorted(keys.size());
  for (int shift = 0; shift < dialect::susan_score_bits; shift += digit_bits) {
    const auto digit = [&](Index key) {
      return dialect::susan_key_weakness(susan, key) >> shift & ((1 << digit_bits) - 1);
    };
    std::array<int, 1 << digit_bits> places{};
    for (const Index key : keys) ++places[digit(key)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0);
    for (const Index key : keys) sorted[places[digit(key)]++] = key;
    keys.swap(sorted);
  }
}

std::vector<Index> joined(std::span<const std::vector<Index>> lists) {
  std::vector<Index> all;
  for (const std::vector<Index>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace

Peaks search_rows(const View<const float>& images, const Susan& susan, std::optional<int> cell) {
  const Device& device = images.device();
  const Shape shape = images.shape();
  const std::vector<Index> steps = steps_in_disc(susan);
  const Index bands = divide_up(shape.y - 2 * susan.edge - 2, band_height);
  std::vector<std::vector<Index>> found(shape.z * bands);
  device.parallel_for(std::ssize(found), [&](Index i) {
    found[i] = search_band(susan, steps, images.data() + i / bands * shape.frame_size(), i / bands,
                           static_cast<int>(susan.edge + 1 + i % bands * band_height));
  });
  std::vector<std::vector<Index>> frames(shape.z);
  device.parallel_for(shape.z, [&](Index frame) {
    frames[frame] = joined(std::span(found).subspan(frame * bands, bands));
    if (cell) keep_best_of_cells(susan, *cell, frames[frame]);
    sort_by_score(susan, frames[frame]);
  });
  std::vector<int> starts(shape.z + 1);
  for (Index frame = 0; frame < shape.z; ++frame)
    starts[frame + 1] = starts[frame] + std::ssize(frames[frame]);
  return {to_device(device, joined(frames)), starts, to_device(device, starts)};
}

void respond_in_rows(const View<const float>& images, const Susan& susan, const View<float>& response) {
  const Shape shape = images.shape();
  const std::vector<Index> steps = steps_in_disc(susan);
  const Index rows = shape.z * shape.y;
  images.device().parallel_for(divide_up(rows, band_height), [&](Index band) {
    for (Index row = band * band_height; row < std::min((band + 1) * band_height, rows); ++row) {
      respond_in_row(susan, steps, images.data() + row / shape.y * shape.frame_size(), row % shape.y,
                     response.data() + row * shape.x);
    }
  });
}

}  // namespace tomolith::corners
