// Bare samples, and the MetaImage header that describes them to ITK, ParaView and Fiji.
#include "tomolith/io/raw.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith {
namespace io {
namespace {

/// In the order of `DataType`.
constexpr std::array element_types{"MET_UCHAR", "MET_CHAR",       "MET_USHORT",    "MET_SHORT", "MET_UINT",
                                   "MET_INT",   "MET_ULONG_LONG", "MET_LONG_LONG", "MET_FLOAT", "MET_DOUBLE"};
/// Our record comes last, where other readers have stopped.
constexpr std::string_view record_mark = "Tomolith = ";
constexpr Index longest_header = 1 << 20;

/// It opens the file for each read, so that a folder of thousands holds no descriptors.
class PlainReader final : public FrameReader {
 public:
  PlainReader(Header header, const Path& path, Index start, bool big_endian)
      : FrameReader(std::move(header)),
        path_(std::filesystem::absolute(path)),
        start_(start),
        big_endian_(big_endian) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    const File file(path_);
    for (const Index frame : frames) {
      region_of(info(), rows, columns, out).read(file, start_ + frame * (bytes_of(info()) / info().shape.z));
      if (big_endian_) swap_bytes(out, rows.size() * columns.size(), info().type);
      out += region_bytes(rows, columns);
    }
  }

  Path path_;
  Index start_;
  bool big_endian_;
};

/// The lines "Name = value" up to `ElementDataFile`, which ends them.
class MetaHeader {
 public:
  explicit MetaHeader(const File& file) : path_(file.name()) {
    const std::string text = file.text(0, longest_header);
    const auto trimmed = [](std::string part) {
      return part.erase(part.find_last_not_of(" \t\r") + 1).erase(0, part.find_first_not_of(" \t\r"));
    };
    for (std::size_t at = text.starts_with("\ufeff") ? 3 : 0; !has("ElementDataFile"); at = end_) {
      if (at >= text.size()) fail_damaged(path_, "it has no ElementDataFile");
      const std::string line = text.substr(at, text.find('\n', at) - at);
      end_ = static_cast<Index>(at + line.size() + 1);
      if (const std::size_t sign = line.find('='); sign != std::string::npos)
        fields_[trimmed(line.substr(0, sign))] = trimmed(line.substr(sign + 1));
    }
  }

  Index end() const { return end_; }
  bool has(const std::string& name) const { return fields_.contains(name); }
  std::string text(const std::string& name) const { return has(name) ? fields_.at(name) : ""; }
  bool is_set(const std::string& name) const { return text(name).find_first_of("Tt1") == 0; }

  std::vector<double> numbers(const std::string& name) const {
    const std::string words = text(name);
    std::vector<double> values;
    for (const std::string_view word : split(words, " \t")) {
      const double value = to_number(word).value_or(NAN);
      if (!(std::abs(value) < 0x1p60)) fail_damaged(path_, fmt::format("its {} is '{:.40}'", name, words));
      values.push_back(value);
    }
    return values;
  }

  StackInfo stack() const {
    std::vector<double> sizes = numbers("DimSize");
    if (sizes.size() < 2 || std::ranges::any_of(sizes, [](double size) { return size != std::round(size); }))
      fail_damaged(path_, fmt::format("its DimSize is '{:.40}'", text("DimSize")));
    if (std::ranges::any_of(std::span(sizes).subspan(std::min<std::size_t>(sizes.size(), 3)),
                            [](double size) { return size != 1; }))
      refuse("has over three axes");
    sizes.resize(3, 1);
    if (has("ElementNumberOfChannels") && text("ElementNumberOfChannels") != "1")
      refuse("has several channels");
    if (is_set("CompressedData")) refuse("is compressed");
    if (has("BinaryData") && !is_set("BinaryData")) refuse("holds its samples as text");
    std::string name = text("ElementType");
    if (name == "MET_LONG" || name == "MET_ULONG")
      name.replace(name.size() - 4, 4, "INT");  // Both have 32 bits.
    const auto type = std::ranges::find(element_types, name);
    if (type == element_types.end()) refuse(fmt::format("has the ElementType '{:.40}'", name));
    const StackInfo info{{std::llround(sizes[2]), std::llround(sizes[1]), std::llround(sizes[0])},
                         static_cast<DataType>(type - element_types.begin())};
    require_possible(path_, info.shape, info.type);
    return info;
  }

  /// The file that holds the samples.
  Path data() const {
    const std::string name = text("ElementDataFile");
    if (name.starts_with("LIST") || name.find('%') != std::string::npos)
      refuse("lists a file for each slice");
    return lower_case(name) == "local" ? path_ : path_.parent_path() / name;
  }

 private:
  [[noreturn]] void refuse(std::string_view fault) const {
    throw FileError(fmt::format("{} {}; save one grey volume without compression", path_.string(), fault));
  }

  Path path_;
  std::map<std::string, std::string> fields_;
  Index end_ = 0;
};

Contents open_meta_image(const Path& path, const std::string& /*dataset*/) {
  const File file(path);
  const MetaHeader fields(file);
  Header header{fields.stack(), "MetaImage"};
  const Path data = fields.data();
  const bool is_local = data == path;
  const Index bytes = bytes_of(header.info);
  Index start = is_local ? fields.end() : 0;
  if (const std::vector<double> skipped = fields.numbers("HeaderSize"); !skipped.empty() && skipped[0] != 0)
    start = skipped[0] > 0 ? std::llround(skipped[0]) : std::max<Index>(File(data).size() - bytes, start);

  Metadata& metadata = header.info.metadata;
  const Index rest = is_local ? start + bytes : fields.end();
  const bool has_record = rest < file.size() && file.text(rest, record_mark.size()) == record_mark;
  if (has_record) metadata = from_record(path, file.text(rest + std::ssize(record_mark), 1 << 26));
  const std::vector<double> spacing =
      fields.numbers(fields.has("ElementSpacing") ? "ElementSpacing" : "ElementSize");
  // ITK writes 1 for a size that it does not know.
  if (spacing.size() >= 2 && !metadata.pixel_size &&
      (has_record || std::ranges::count(spacing, 1.0) < std::ssize(spacing)))
    metadata.voxel_size = {spacing[spacing.size() > 2 ? 2 : 0], spacing[1], spacing[0]};
  drop_placeholders(metadata);
  const bool big_endian = fields.is_set("BinaryDataByteOrderMSB") || fields.is_set("ElementByteOrderMSB");
  return {.stack = read_plain(header, data, start, big_endian),
          .cell_width = metadata.voxel_size ? std::optional(metadata.voxel_size->back()) : std::nullopt};
}

Contents open_described(const Path& path, const std::string& dataset) {
  std::error_code ignored;
  if (const Path header = Path(path).replace_extension(".mhd");
      exists(header, ignored) && equivalent(MetaHeader(File(header)).data(), path, ignored)) {
    return open_meta_image(header, dataset);
  }
  throw InputError(fmt::format("{} holds {} bytes without a header; give --raw-shape and --raw-type",
                               path.string(), File(path).size()));
}

std::string header_text(const StackInfo& info, const std::string& data) {
  std::string text = fmt::format(
      "ObjectType = Image\nNDims = 3\nBinaryData = True\nBinaryDataByteOrderMSB = False\nCompressedData = "
      "False\n"
      "DimSize = {} {} {}\n",
      info.shape.x, info.shape.y, info.shape.z);
  if (const auto& size = info.metadata.voxel_size) {
    text += fmt::format("ElementSpacing = {} {} {}\n", (*size)[2], (*size)[1], (*size)[0]);
  } else if (info.metadata.pixel_size) {
    text += fmt::format("ElementSpacing = {0} {0} 1\n", *info.metadata.pixel_size);
  }
  return text + fmt::format("ElementType = {}\nElementDataFile = {}\n",
                            element_types.at(static_cast<std::size_t>(info.type)), data);
}

std::string record_text(const StackInfo& info) {
  return fmt::format("{}{}\n", record_mark, to_record(info.metadata));
}

/// The header appears last.
class PairWriter final : public Writer {
 public:
  PairWriter(const Path& header, const std::string& text, const Path& data, const StackInfo& info,
             bool overwrite)
      : header_(header, std::ssize(text), overwrite),
        samples_(contiguous_writer(data, info, overwrite, 0, [](const Output&) { return 0; })) {
    header_.file().write(0, std::ssize(text), text.data());
  }

  void write(Index first, Index count, const std::byte* samples) override {
    samples_->write(first, count, samples);
  }
  void commit() override {
    samples_->commit();
    if (!std::exchange(committed_, true)) header_.commit();
  }

 private:
  Output header_;
  std::unique_ptr<Writer> samples_;
  bool committed_ = false;
};

std::unique_ptr<Writer> create_meta_image(const Path& path, const StackInfo& info,
                                          const WriterOptions& options) {
  if (extension_of(path) == ".mha") {
    const std::string head = header_text(info, "LOCAL");
    const std::string tail = record_text(info);
    return contiguous_writer(
        path, info, options.overwrite, std::ssize(head + tail), [&](const Output& output) {
          output.file().write(0, std::ssize(head), head.data());
          output.file().write(std::ssize(head) + bytes_of(info), std::ssize(tail), tail.data());
          return std::ssize(head);
        });
  }
  const bool names_header = extension_of(path) == ".mhd";
  const Path data = names_header ? companion_of(path) : path;
  const std::string name = data.filename();
  if (name.find_first_of("%\r\n") != std::string::npos || name.starts_with("LIST") ||
      name.find_first_of(" \t=:") == 0)
    throw InputError(fmt::format("an .mhd header cannot name the file '{}'; choose a plainer name", name));
  return std::make_unique<PairWriter>(names_header ? path : companion_of(path),
                                      header_text(info, name) + record_text(info), data, info,
                                      options.overwrite);
}

}  // namespace

SharedReader read_plain(Header header, const Path& path, Index start, bool big_endian) {
  File(path).require(start, bytes_of(header.info));
  return std::make_shared<PlainReader>(std::move(header), path, start, big_endian);
}

bool could_be_raw(const Path& path) {
  const Format* format = format_named(path);
  return format == nullptr || format->open == open_described;
}

Contents open_raw(const Path& path, const RawOptions& raw) {
  StackInfo info{*raw.shape, *raw.type};
  require_possible(path, info.shape, info.type);
  const Index held = File(path).size() - raw.offset;
  const Index needed = bytes_of(info);
  const bool repeats = info.shape.z == 1;
  if (held < needed || (repeats ? held % needed != 0 : held != needed)) {
    throw InputError(fmt::format(
        "{} has {} bytes after the first {}, but {} {} {} {}; check --raw-shape, --raw-type and "
        "--raw-offset, and that the "
        "file is not cut off",
        path.string(), std::max<Index>(held, 0), raw.offset, repeats ? "each frame of" : "a stack of",
        to_string(info.shape), to_string(info.type), fmt::format("takes {}", needed)));
  }
  info.shape.z *= held / needed;
  require_possible(path, info.shape, info.type);
  return {read_plain({info, "raw"}, path, raw.offset, raw.big_endian)};
}

Path companion_of(Path output) {
  const Format* format = format_named(output);
  if (format == nullptr || format->create != create_meta_image || extension_of(output) == ".mha") return {};
  return output.replace_extension(extension_of(output) == ".mhd" ? ".raw" : ".mhd");
}

Format meta_image_format() {
  return {"MetaImage", {".mhd", ".mha"}, {"ObjectType"}, open_meta_image, create_meta_image};
}

Format raw_format() { return {"raw", {".raw", ".bin", ".vol"}, {}, open_described, create_meta_image}; }

}  // namespace io

void RawOptions::declare(Options& options) {
  options.add("raw-shape", shape, codec::shape(),
              "Of a file without a header. With Y,X it holds as many frames as fit");
  std::vector<std::pair<std::string, int>> names;
  for (int i = 0; i <= static_cast<int>(DataType::float64); ++i)
    names.emplace_back(to_string(static_cast<DataType>(i)), i);
  const Codec<int> numbered = codec::choice_of(std::move(names));
  options.add("raw-type", type,
              Codec<DataType>{
                  "TYPE", [=](std::string_view text) { return static_cast<DataType>(numbered.parse(text)); },
                  [](DataType value) { return std::string(to_string(value)); }},
              "Of its samples, such as uint16 or float32");
  options.add("raw-offset", offset, codec::integer(0), "The bytes before them");
  options.add("raw-big-endian", big_endian, codec::flag(), "Their highest byte comes first");
}

}  // namespace tomolith
