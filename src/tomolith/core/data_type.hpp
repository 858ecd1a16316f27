#pragma once

#include <cstdint>
#include <string_view>

#include "tomolith/core/shape.hpp"

namespace tomolith {

/// The type of the samples in a file or a stream, in the machine's byte order.
enum class DataType { uint8, int8, uint16, int16, uint32, int32, uint64, int64, float32, float64 };

/// Calls `function` with a zero of the C++ type that `type` stands for.
template <class Function>
constexpr decltype(auto) visit(DataType type, Function&& function) {
  // clang-format off
  switch (type) {
    case DataType::uint8: return function(std::uint8_t{});
    case DataType::int8: return function(std::int8_t{});
    case DataType::uint16: return function(std::uint16_t{});
    case DataType::int16: return function(std::int16_t{});
    case DataType::uint32: return function(std::uint32_t{});
    case DataType::int32: return function(std::int32_t{});
    case DataType::uint64: return function(std::uint64_t{});
    case DataType::int64: return function(std::int64_t{});
    case DataType::float32: return function(float{});
    default: return function(double{});
  }
  // clang-format on
}

constexpr Index size_of(DataType type) {
  return visit(type, [](auto zero) { return Index{sizeof zero}; });
}

/// NumPy's name for the type.
std::string_view to_string(DataType type);

}  // namespace tomolith
