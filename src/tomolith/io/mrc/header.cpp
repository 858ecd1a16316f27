#include "tomolith/io/mrc/header.hpp"

#include <fmt/format.h>

#include <cstring>

#include "tomolith/core/error.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io::mrc {
namespace {

Fields swapped(Fields fields) {
  const auto swap = [&](std::size_t offset, Index count, DataType type) {
    swap_bytes(reinterpret_cast<std::byte*>(&fields) + offset, count, type);
  };
  swap(0, offsetof(Fields, spare) / 4, DataType::int32);
  swap(offsetof(Fields, version), 1, DataType::int32);
  swap(offsetof(Fields, integers), 2, DataType::int16);
  swap(offsetof(Fields, stamp), 2, DataType::int32);
  swap(offsetof(Fields, deviation), 2, DataType::int32);
  return fields;
}

/// Machine stamps are often missing or wrong. In the wrong order, small numbers turn huge or negative.
double strangeness(const Fields& fields) {
  double product = 1 + static_cast<double>(static_cast<std::uint32_t>(fields.mode));
  for (const auto& triple : {fields.counts, fields.axes}) {
    for (const std::int32_t number : triple) product *= 1 + std::abs(static_cast<double>(number));
  }
  return product;
}

/// MRC2014 has signed bytes. IMOD says which it wrote, and older programs show it only by their range.
bool has_signed_bytes(const Fields& fields) {
  if (fields.stamp == imod_stamp) return fields.has_flag(imod_signed_bytes);
  return fields.least < 0 || fields.most <= 127;
}

DataType type_in(const Path& name, const Fields& fields) {
  const auto refuse = [&](const char* what) {
    return FileError(fmt::format("{} holds {} (MRC mode {}), which cannot be read; save it as grey values",
                                 name.string(), what, static_cast<int>(fields.mode)));
  };
  switch (fields.mode) {
    case Mode::bytes:
      return has_signed_bytes(fields) ? DataType::int8 : DataType::uint8;
    case Mode::nibbles:
      return DataType::uint8;
    case Mode::int16:
      return DataType::int16;
    case Mode::uint16:
      return DataType::uint16;
    case Mode::float16:
    case Mode::float32:
      return DataType::float32;
    case Mode::complex_int16:
    case Mode::complex_float32:
      throw refuse("complex samples");
    case Mode::color:
      throw refuse("colours");
  }
  fail_damaged(name, fmt::format("{} is no MRC mode", static_cast<int>(fields.mode)));
}

}  // namespace

Layout::Layout(const Path& name, std::string_view start) {
  if (std::ssize(start) < header_bytes)
    fail_damaged(name,
                 fmt::format("it has {} bytes, but an MRC header takes {}", start.size(), header_bytes));
  std::memcpy(&fields, start.data(), header_bytes);
  big_endian = strangeness(swapped(fields)) < strangeness(fields);
  if (big_endian) fields = swapped(fields);
  stored = {fields.counts[2], fields.counts[1], fields.counts[0]};
  if (fields.mode == Mode::bytes && fields.has_flag(imod_nibbles_in_bytes)) {
    fields.mode = Mode::nibbles;
    stored.x *= 2;
  }
  type = type_in(name, fields);
  require_possible(name, stored, type);
  if (fields.extended_bytes < 0)
    fail_damaged(name, fmt::format("it promises an extended header of {} bytes", fields.extended_bytes));
  row_bytes = fields.mode == Mode::nibbles   ? divide_up(stored.x, 2)
              : fields.mode == Mode::float16 ? 2 * stored.x
                                             : size_of(type) * stored.x;
}

}  // namespace tomolith::io::mrc
