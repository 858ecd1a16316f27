#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "tomolith/core/shape.hpp"

/// float16, which is read as float32.
namespace tomolith::io {

/// Without branches, so that a loop over it is vectorised.
inline float widen(std::uint16_t half) {
  const std::uint32_t shifted = (half & 0x7fffU) << 13;
  // The product moves the exponent's bias, for subnormal numbers too.
  const auto finite = std::bit_cast<std::uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
  const std::uint32_t special = shifted >= 0x0f800000U ? 0x7f800000U : 0;
  return std::bit_cast<float>(finite | special | (half & 0x8000U) << 16);
}

inline void widen(const std::byte* halves, Index count, bool big_endian, std::byte* out) {
  for (Index i = 0; i < count; ++i) {
    std::uint16_t half = 0;
    std::memcpy(&half, halves + i * sizeof half, sizeof half);
    const float value = widen(big_endian ? __builtin_bswap16(half) : half);
    std::memcpy(out + i * sizeof value, &value, sizeof value);
  }
}

}  // namespace tomolith::io
