// Our record lies in the extended header, since validators refuse bytes after the samples. Angles come before
// it as one float for each section, where IMOD finds them.
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "tomolith/core/error.hpp"
#include "tomolith/core/version.hpp"
#include "tomolith/io/mrc/header.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith::io::mrc {
namespace {

struct Statistics {
  float least = 0;
  float most = 0;
  double mean = 0;  ///< Not finite if any sample is not.
  double variance = 0;
};

template <class T>
Statistics statistics_of(const T* samples, Index count) {
  // Separate sums let the compiler use vectors. They are about the first sample, so that an offset cancels.
  constexpr Index lanes = 16;
  std::array<T, lanes> least{};
  least.fill(samples[0]);
  std::array<T, lanes> most = least;
  std::array<double, lanes> sums{};
  std::array<double, lanes> squares{};
  const double base = samples[0];
  const auto add = [&](const T* some, Index width) {
#pragma GCC unroll 1
    for (Index lane = 0; lane < width; ++lane) {
      const T sample = some[lane];
      least[lane] = sample < least[lane] ? sample : least[lane];
      most[lane] = sample > most[lane] ? sample : most[lane];
      sums[lane] += sample - base;
      squares[lane] += (sample - base) * (sample - base);
    }
  };
  const Index whole = count / lanes * lanes;
  for (Index first = 0; first < whole; first += lanes) add(samples + first, lanes);
  add(samples + whole, count - whole);
  const double offset = std::accumulate(sums.begin(), sums.end(), 0.0) / count;
  return {static_cast<float>(std::ranges::min(least)), static_cast<float>(std::ranges::max(most)),
          base + offset,
          std::max(0.0, std::accumulate(squares.begin(), squares.end(), 0.0) / count - offset * offset)};
}

Mode mode_for(const Path& path, const StackInfo& info) {
  if (std::max({info.shape.z, info.shape.y, info.shape.x}) > std::numeric_limits<std::int32_t>::max())
    throw InputError(fmt::format("{} cannot hold the shape {}; write to an .h5 file", path.string(),
                                 to_string(info.shape)));
  if (info.type == DataType::int8) return Mode::bytes;
  if (info.type == DataType::int16) return Mode::int16;
  // Most programs would read unsigned bytes as signed.
  if (info.type == DataType::uint8 || info.type == DataType::uint16) return Mode::uint16;
  if (info.type == DataType::float32) return Mode::float32;
  throw InputError(
      fmt::format("cannot write {}: MRC has no mode for {}; make it float32, or write to .h5, .tif or .npy",
                  path.string(), to_string(info.type)));
}

bool lists_angles(const StackInfo& info) { return std::ssize(info.metadata.angles) == info.shape.z; }

std::string extension_for(const StackInfo& info) {
  std::vector<float> degrees(lists_angles(info) ? info.shape.z : 0);
  for (Index i = 0; i < std::ssize(degrees); ++i)
    degrees[i] = static_cast<float>(info.metadata.angles[i] / one_degree);
  std::string bytes(degrees.size() * sizeof(float), '\0');
  std::ranges::copy(std::as_bytes(std::span(degrees)), reinterpret_cast<std::byte*>(bytes.data()));
  bytes += record_mark(info.shape) + to_record(info.metadata);
  // The samples start on a page.
  bytes.resize(round_up(header_bytes + std::ssize(bytes), 4096) - header_bytes);
  return bytes;
}

Fields fields_for(const Path& path, const StackInfo& info, Index extended_bytes) {
  const Metadata& metadata = info.metadata;
  const bool images = holds_images(metadata);
  Fields fields{};
  fields.mode = mode_for(path, info);
  fields.counts = {static_cast<int>(info.shape.x), static_cast<int>(info.shape.y),
                   static_cast<int>(info.shape.z)};
  fields.intervals = {fields.counts[0], fields.counts[1], images ? 1 : fields.counts[2]};
  for (int axis = 0; axis < 3; ++axis)
    fields.cell.at(axis) =
        static_cast<float>(cell_spacing(metadata).at(2 - axis) * fields.intervals.at(axis));
  fields.cell_angles = {90, 90, 90};
  fields.axes = {1, 2, 3};
  fields.space_group = images ? 0 : 1;
  fields.extended_bytes = static_cast<int>(extended_bytes);
  std::copy_n(lists_angles(info) ? "AGAR" : "MRCO", 4, fields.extended_type.begin());
  fields.reals = lists_angles(info) ? 1 : 0;
  fields.version = 20140;
  fields.stamp = imod_stamp;
  fields.flags = imod_signed_bytes;
  fields.map = {'M', 'A', 'P', ' '};
  fields.machine = {0x44, 0x44, 0, 0};
  const auto add_title = [&](const std::string& text) {
    fmt::format("{:<80}", text).copy(fields.titles.at(fields.title_count++).data(), 80);
  };
  add_title(fmt::format("Tomolith {}", version()));
  if (metadata.axis_angle)
    add_title(fmt::format("    Tilt axis angle = {:.2f}", *metadata.axis_angle / one_degree));
  return fields;
}

class MrcWriter final : public FrameWriter {
 public:
  MrcWriter(const Path& path, const StackInfo& info, bool overwrite, const std::string& extension)
      : FrameWriter(path, info),
        type_(info.type),
        frame_size_(info.shape.frame_size()),
        stored_bytes_(type_ == DataType::uint8 ? 2 * frame_size_ : frame_bytes()),
        fields_(fields_for(path, info, std::ssize(extension))),
        output_(path, start_of(info.shape.z), overwrite),
        frames_(info.shape.z) {
    output_.file().write(header_bytes, std::ssize(extension), extension.data());
  }

 private:
  Index start_of(Index frame) const { return header_bytes + fields_.extended_bytes + frame * stored_bytes_; }

  void store(Index first, Index count, const std::byte* samples) override {
    for (Index i = 0; i < count; ++i) {
      frames_[first + i] = visit(type_, [&]<class T>(T) {
        return statistics_of(reinterpret_cast<const T*>(samples) + i * frame_size_, frame_size_);
      });
    }
    if (type_ != DataType::uint8) {
      output_.file().write(start_of(first), count * stored_bytes_, samples);
      return;
    }
    constexpr Index batch = 1 << 17;
    const std::span bytes(reinterpret_cast<const std::uint8_t*>(samples), count * frame_size_);
    for (Index done = 0; done < std::ssize(bytes); done += batch) {
      const auto part = bytes.subspan(done, std::min(batch, std::ssize(bytes) - done));
      const std::vector<std::uint16_t> wide(part.begin(), part.end());
      output_.file().write(start_of(first) + 2 * done, 2 * std::ssize(wide), wide.data());
    }
  }

  /// Frames are combined in their own order, so the header does not depend on the threads.
  void finish() override {
    const auto count = static_cast<double>(frames_.size());
    double mean = 0;
    for (const Statistics& frame : frames_) mean += frame.mean / count;
    double variance = 0;
    for (const Statistics& frame : frames_)
      variance += (frame.variance + std::pow(frame.mean - mean, 2)) / count;
    // This is how the format says "undetermined".
    std::tie(fields_.least, fields_.most, fields_.mean, fields_.deviation) =
        std::tuple(0.0F, -1.0F, -2.0F, -1.0F);
    if (std::isfinite(mean)) {
      fields_.least = std::ranges::min(frames_, {}, &Statistics::least).least;
      fields_.most = std::ranges::max(frames_, {}, &Statistics::most).most;
      fields_.mean = static_cast<float>(mean);
      fields_.deviation = static_cast<float>(std::sqrt(variance));
    }
    output_.file().write(0, header_bytes, &fields_);
    output_.commit();
  }

  DataType type_;
  Index frame_size_;
  Index stored_bytes_;  ///< Of a frame.
  Fields fields_;
  Output output_;
  std::vector<Statistics> frames_;
};

}  // namespace

std::unique_ptr<Writer> create(const Path& path, const StackInfo& info, const WriterOptions& options) {
  return std::make_unique<MrcWriter>(path, info, options.overwrite, extension_for(info));
}

}  // namespace tomolith::io::mrc
