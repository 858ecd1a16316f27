// NumPy's format, as numpy.lib.format describes it. Our metadata follows the samples: NumPy reads no further
// than they go, limits the header to 10,000 bytes and allows no other keys in it.
#include "tomolith/io/npy.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstring>

#include "tomolith/core/error.hpp"
#include "tomolith/io/format.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io {
namespace {

constexpr std::string_view signature = "\x93NUMPY";
constexpr std::string_view record_mark = "\ntomolith=";

/// The text of the header's dictionary from the value of `key` on.
std::string_view value_of(const Path& name, std::string_view dictionary, std::string_view key) {
  const auto colon = dictionary.find(':', dictionary.find(key));
  const auto value = dictionary.find_first_not_of(": \t", colon);
  if (value == std::string_view::npos) fail_damaged(name, fmt::format("its header has no '{}'", key));
  return dictionary.substr(value);
}

std::vector<Index> parse_extents(const Path& name, std::string_view tuple) {
  if (!tuple.starts_with('(') || tuple.find(')') == std::string_view::npos)
    fail_damaged(name, "its shape is no tuple");
  std::vector<Index> extents;
  // Python 2 wrote an L after each number.
  for (std::size_t at = 1; tuple[at = tuple.find_first_not_of(", L", at)] != ')';) {
    const auto [rest, failure] = std::from_chars(tuple.begin() + at, tuple.end(), extents.emplace_back());
    if (failure != std::errc{}) fail_damaged(name, "its shape is no tuple of whole numbers");
    at = rest - tuple.begin();
  }
  return extents;
}

NpyLayout read_layout(const File& file) {
  NpyLayout layout = parse_npy_header(file.name(), file.text(0, longest_npy_header));
  if (layout.is_complex) {
    throw FileError(fmt::format("{} holds the complex type '{}c{}'; save it as integers, float32 or float64",
                                file.name().string(), layout.big_endian ? '>' : '<',
                                2 * size_of(layout.type)));
  }
  return layout;
}

Header read_header(const File& file, const NpyLayout& layout) {
  std::array<Index, 3> extents{1, 1, 1};
  std::ranges::copy_backward(layout.extents, extents.end());
  StackInfo info{{extents[0], extents[1], extents[2]}, layout.type};
  require_possible(file.name(), info.shape, info.type);
  file.require(layout.start, bytes_of(info));
  const Index end = layout.start + bytes_of(info);
  if (const std::string mark = file.text(end, record_mark.size());
      !mark.empty() && record_mark.starts_with(mark)) {
    info.metadata = from_record(file.name(), file.text(end + std::ssize(mark), 1 << 26));
  }
  return {info, layout.fortran_order ? "NumPy, Fortran order" : "NumPy"};
}

class NpyReader final : public FrameReader {
 public:
  NpyReader(const File& file, const NpyLayout& layout)
      : FrameReader(read_header(file, layout)),
        path_(std::filesystem::absolute(file.name())),
        layout_(layout) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    const File file(path_);
    if (layout_.fortran_order) {
      gather(file, frames, rows, columns, out);
    } else {
      for (Index i = 0; i < std::ssize(frames); ++i) {
        region_of(info(), rows, columns, out + i * region_bytes(rows, columns))
            .read(file, layout_.start + frames[i] * (bytes_of(info()) / info().shape.z));
      }
    }
    if (layout_.big_endian) swap_bytes(out, std::ssize(frames) * rows.size() * columns.size(), info().type);
  }

  /// In Fortran order, each column is stored as a plane `(row, frame)`.
  void gather(const File& file, std::span<const Index> frames, Range rows, Range columns,
              std::byte* out) const {
    const Index bytes = size_of(info().type);
    const Index pitch = info().shape.z * bytes;
    const auto [first, last] = std::ranges::minmax(frames);
    const Index width = (last - first + 1) * bytes;
    const auto plane = scratch(rows.size() * width);
    for (Index x = columns.begin; x < columns.end; ++x, out += bytes) {
      Piece{rows.begin * pitch + first * bytes, pitch, plane.get(), width, rows.size(), width}.read(
          file, layout_.start + x * info().shape.y * pitch);
      for (Index i = 0; i < std::ssize(frames); ++i) {
        Piece{(frames[i] - first) * bytes, width,       out + i * region_bytes(rows, columns),
              columns.size() * bytes,      rows.size(), bytes}
            .copy(plane.get());
      }
    }
  }

  Path path_;
  NpyLayout layout_;
};

Contents open_npy(const Path& path, const std::string& /*dataset*/) {
  const File file(path);
  const NpyLayout layout = read_layout(file);
  if (layout.extents.size() != 2 && layout.extents.size() != 3) {
    throw FileError(fmt::format("{} holds a {}-D array; save an image as 2-D or a stack as 3-D",
                                path.string(), layout.extents.size()));
  }
  return {std::make_shared<NpyReader>(file, layout)};
}

std::unique_ptr<Writer> create_npy(const Path& path, const StackInfo& info, const WriterOptions& options) {
  const std::string header = npy_header(
      fmt::format("{}{}{}", size_of(info.type) == 1 ? '|' : '<', kind_of(info.type), size_of(info.type)),
      info.shape);
  const Index start = std::ssize(header);
  const std::string trailer = std::string(record_mark) + to_record(info.metadata);
  return contiguous_writer(path, info, options.overwrite, start + std::ssize(trailer),
                           [&](const Output& output) {
                             output.file().write(0, std::ssize(header), header.data());
                             output.file().write(start + bytes_of(info), std::ssize(trailer), trailer.data());
                             return start;
                           });
}

}  // namespace

NpyLayout parse_npy_header(const Path& name, std::string_view start) {
  if (start.size() < 12 || !start.starts_with(signature))
    fail_damaged(name, "it does not start as .npy files do");
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) {
    throw FileError(
        fmt::format("{} is of .npy version {}; save it as version 1, 2 or 3", name.string(), version));
  }
  const Index length_bytes = version == 1 ? 2 : 4;
  Index length = 0;
  std::memcpy(&length, &start[8], length_bytes);
  if (std::ssize(start) < std::min(8 + length_bytes + length, longest_npy_header))
    fail_damaged(name, fmt::format("it has {} bytes, but promises a header of {}", start.size(), length));
  const std::string_view dictionary = start.substr(8 + length_bytes, length);

  const std::string_view quoted = value_of(name, dictionary, "descr");
  const std::string_view code = quoted.substr(1, quoted.find(quoted.front(), 1) - 1);
  std::optional<DataType> type;
  if (code.size() == 3) type = type_of(code[1] == 'b' ? 'u' : code[1], code[2] - '0');
  const bool is_complex = code.size() > 2 && (code.substr(1) == "c8" || code.substr(1) == "c16");
  if (is_complex) type = code.ends_with('8') ? DataType::float32 : DataType::float64;
  if (!type) {
    throw FileError(fmt::format(
        "{} holds {}, which cannot be read; save it as integers, float32 or float64", name.string(),
        quoted.starts_with('[') ? "records" : fmt::format("the type '{:.20}'", code)));
  }
  return {parse_extents(name, value_of(name, dictionary, "shape")),
          *type,
          is_complex,
          code.front() == '>',
          value_of(name, dictionary, "fortran_order").starts_with("True"),
          8 + length_bytes + length};
}

std::string npy_header(std::string_view code, Shape shape) {
  // A header of one page keeps the frames aligned to pages.
  constexpr Index length = 4096 - 10;
  const std::string dictionary = fmt::format(
      "{{'descr': '{}', 'fortran_order': False, 'shape': ({}, {}, {}), }}", code, shape.z, shape.y, shape.x);
  return fmt::format("{}\1{}{}{}{:<{}}\n", signature, '\0', static_cast<char>(length % 256),
                     static_cast<char>(length / 256), dictionary, length - 1);
}

std::vector<double> read_npy_list(const Path& path) {
  const File file(path);
  NpyLayout layout = read_layout(file);
  std::erase(layout.extents, 1);
  if (layout.extents.size() > 1) {
    throw InputError(
        fmt::format("{} holds a {}-D array; save the list as 1-D", path.string(), layout.extents.size()));
  }
  layout.fortran_order = false;
  const NpyReader reader(file, layout);
  return visit(layout.type, [&]<class T>(T) {
    std::vector<T> list(reader.info().shape.x);
    reader.read(std::array<Index, 1>{0}, {0, 1}, {0, std::ssize(list)},
                reinterpret_cast<std::byte*>(list.data()));
    return std::vector<double>(list.begin(), list.end());
  });
}

Format npy_format() { return {"NumPy", {".npy"}, {signature}, open_npy, create_npy}; }

}  // namespace tomolith::io
