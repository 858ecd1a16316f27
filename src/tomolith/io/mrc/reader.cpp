#include <fmt/format.h>

#include "tomolith/io/half.hpp"
#include "tomolith/io/mrc/header.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io {
namespace mrc {
namespace {

/// Reads sections, rows and columns as the file has them.
class StoredReader final : public FrameReader {
 public:
  StoredReader(Header header, const Path& path, const Layout& layout, std::shared_ptr<const File> unpacked)
      : FrameReader(std::move(header)),
        path_(std::filesystem::absolute(path)),
        layout_(layout),
        unpacked_(std::move(unpacked)) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    // A folder may have more files than can be open at once.
    const auto file = unpacked_ ? unpacked_ : std::make_shared<const File>(path_);
    for (const Index frame : frames) {
      const Index start = layout_.first_byte() + frame * layout_.stored.y * layout_.row_bytes;
      if (layout_.fields.mode == Mode::float16 || layout_.fields.mode == Mode::nibbles) {
        fetch_narrow(*file, start, rows, columns, out);
      } else {
        region_of(info(), rows, columns, out).read(*file, start);
        if (layout_.big_endian) swap_bytes(out, rows.size() * columns.size(), info().type);
      }
      out += region_bytes(rows, columns);
    }
  }

  void fetch_narrow(const File& file, Index start, Range rows, Range columns, std::byte* out) const {
    const bool halves = layout_.fields.mode == Mode::float16;
    const Range bytes = halves ? Range{2 * columns.begin, 2 * columns.end}
                               : Range{columns.begin / 2, divide_up(columns.end, 2)};
    const Index width = bytes.size();
    const Index batch = std::min(rows.size(), divide_up(1 << 17, width));
    const auto stored = scratch(batch * width);
    std::byte* const buffer = stored.get();
    for (Index row = rows.begin; row < rows.end; row += batch) {
      const Index count = std::min(batch, rows.end - row);
      Piece{row * layout_.row_bytes + bytes.begin, layout_.row_bytes, buffer, width, count, width}.read(
          file, start);
      if (halves) {
        widen(buffer, count * columns.size(), layout_.big_endian, out);
      } else {
        for (Index i = 0; i < count; ++i)
          split_nibbles(buffer + i * width, columns, out + i * columns.size());
      }
      out += region_bytes({0, count}, columns);
    }
  }

  /// The low half of a byte comes first.
  static void split_nibbles(const std::byte* packed, Range columns, std::byte* out) {
    const Index first = columns.begin % 2;
    for (Index x = first; x < first + columns.size(); ++x)
      *out++ = packed[x / 2] >> x % 2 * 4 & std::byte{15};
  }

  Path path_;
  Layout layout_;
  std::shared_ptr<const File> unpacked_;
};

/// For each of sections, rows and columns, its place in `(z, y, x)`.
using Axes = std::array<int, 3>;
constexpr Axes usual_axes{0, 1, 2};

/// Many programs leave the field unset, and the usual order is then meant.
Axes axes_of(const Fields& fields) {
  if (!std::ranges::is_permutation(fields.axes, std::array{1, 2, 3})) return usual_axes;
  return {3 - fields.axes[2], 3 - fields.axes[1], 3 - fields.axes[0]};
}

class PermutedReader final : public FrameReader {
 public:
  PermutedReader(Header header, SharedReader stored, Axes axes)
      : FrameReader(std::move(header)), stored_(std::move(stored)), axes_(axes) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    each_run(frames, [&](Index position, Range run) {
      const std::array box{run, rows, columns};
      const std::array<Index, 3> steps{rows.size() * columns.size(), columns.size(), 1};
      const Index height = box.at(axes_[1]).size();
      const Index width = box.at(axes_[2]).size();
      const auto section = scratch(height * width * size_of(info().type));
      visit(info().type, [&]<class T>(T) {
        T* to = reinterpret_cast<T*>(out) + position * steps[0];
        const T* from = reinterpret_cast<const T*>(section.get());
        const Index down = steps.at(axes_[1]);
        const Index across = steps.at(axes_[2]);
        Index done = 0;
        for (const Index index : box.at(axes_[0]).indices()) {
          stored_->read({&index, 1}, box.at(axes_[1]), box.at(axes_[2]), section.get());
          for (Index y = 0; y < height; ++y) {
            for (Index x = 0; x < width; ++x) to[done + y * down + x * across] = from[y * width + x];
          }
          done += steps.at(axes_[0]);
        }
      });
    });
  }

  SharedReader stored_;
  Axes axes_;
};

Contents open(const Path& path, const std::string& /*dataset*/) {
  const File named(path);
  const std::shared_ptr<const File> unpacked = unpack(named);
  const File& file = unpacked ? *unpacked : named;
  const Layout layout(path, file.text(0, header_bytes));
  file.require(layout.first_byte(), layout.body_bytes());

  const Axes axes = axes_of(layout.fields);
  std::array<Index, 3> extents{};
  extents.at(axes[0]) = layout.stored.z;
  extents.at(axes[1]) = layout.stored.y;
  extents.at(axes[2]) = layout.stored.x;
  Contents contents;
  Header header = describe(file, layout, {extents[0], extents[1], extents[2]}, contents);
  if (const Index surplus = file.size() - layout.first_byte() - layout.body_bytes(); surplus > 0)
    header.notes.push_back(fmt::format("{} bytes after the last section are left out", surplus));
  if (axes == usual_axes) {
    contents.stack = std::make_shared<StoredReader>(std::move(header), path, layout, unpacked);
    return contents;
  }
  constexpr std::string_view names = "zyx";
  header.notes.push_back(fmt::format("stored as ({}, {}, {}), and read as (z, y, x)", names[axes[0]],
                                     names[axes[1]], names[axes[2]]));
  auto stored = std::make_shared<StoredReader>(Header{{layout.stored, layout.type}}, path, layout, unpacked);
  contents.stack = std::make_shared<PermutedReader>(std::move(header), std::move(stored), axes);
  return contents;
}

bool recognises(const File& file) {
  const Path inner = unpacked_name(file.name());
  const Format* format = inner == file.name() ? nullptr : format_named(inner);
  return (format != nullptr && format->open == open) || file.text(offsetof(Fields, map), 4) == "MAP ";
}

}  // namespace
}  // namespace mrc

Format mrc_format() {
  return {.name = "MRC",
          .extensions = {".mrc", ".mrcs", ".st", ".ali", ".preali", ".rec", ".map"},
          .open = mrc::open,
          .create = mrc::create,
          .recognises = mrc::recognises};
}

}  // namespace tomolith::io
