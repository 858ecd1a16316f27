#include "tomolith/io/image.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "tomolith/core/error.hpp"
#include "tomolith/io/png.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/series.hpp"
#include "tomolith/io/tiff_channels.hpp"

namespace tomolith {
namespace {

/// A reader of channels for each image in a file. Empty if it is to be read as a stack.
std::vector<io::SharedReader> open_channels(const io::Path& path) {
  const std::string start = io::File(path).text(0, 16);
  const auto is_in = [&](const char* name) {
    return std::ranges::any_of(io::format_named(name)->signatures,
                               [&](std::string_view mark) { return start.starts_with(mark); });
  };
  if (is_in("a.png")) return {io::open_png_channels(path)};
  return is_in("a.tif") ? io::open_tiff_channels(path) : std::vector<io::SharedReader>();
}

/// In one read, since each decodes the whole image.
Image read_frames(const Reader& reader, Range frames) {
  const StackInfo info{{frames.size(), reader.info().shape.y, reader.info().shape.x}, reader.info().type};
  const auto samples = io::scratch(io::bytes_of(info));
  reader.read(frames.indices(), {0, info.shape.y}, {0, info.shape.x}, samples.get());
  return visit(info.type, [&]<class T>(T) {
    const T* first = reinterpret_cast<const T*>(samples.get());
    return Image{info.shape, info.type, std::vector<float>(first, first + info.shape.size())};
  });
}

Image read_channels(const Reader& channels) { return read_frames(channels, {0, channels.info().shape.z}); }

class GreyReader final : public io::FrameReader {
 public:
  GreyReader(io::Header header, std::vector<io::SharedReader> channels)
      : FrameReader(std::move(header)), channels_(std::move(channels)) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    for (const Index frame : frames) {
      const Image image = to_grey(read_channels(*channels_[frame]));
      io::region_of(info(), rows, columns, out)
          .copy(reinterpret_cast<const std::byte*>(image.samples.data()));
      out += region_bytes(rows, columns);
    }
  }

  std::vector<io::SharedReader> channels_;
};

void require_whole(const Image& image) {
  if (image.shape.z > 4 || !io::is_possible(image.shape, image.type) ||
      std::ssize(image.samples) != image.shape.size()) {
    throw InputError(fmt::format("an image needs 1 to 4 channels and all their samples, not {} for {}",
                                 image.samples.size(), to_string(image.shape)));
  }
}

template <class T>
T stored(float value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<float>(Limits::max())) return Limits::max();
    return static_cast<T>(std::max(std::nearbyint(value), static_cast<float>(Limits::min())));
  } else {
    return value;
  }
}

}  // namespace

Image Images::read(Index frame) const {
  return channels.empty() ? read_frames(*grey, {frame, frame + 1}) : read_channels(*channels.at(frame));
}

Images open_images(const std::filesystem::path& path, const std::string& dataset) {
  const io::Selection selection = io::select_files(path, io::Role::projections);
  std::vector<io::SharedReader> channels;
  for (const io::Path& file : selection.files) {
    const auto own = dataset.empty() ? open_channels(file) : std::vector<io::SharedReader>();
    if (own.empty()) return {io::open_selection(selection, dataset).stack};
    for (const io::SharedReader& image : own) {
      const Shape shape = channels.emplace_back(image)->info().shape;
      const Shape first = channels.front()->info().shape;
      if (shape.y == first.y && shape.x == first.x) continue;
      throw FileError(
          fmt::format("{} has an image of {} x {}, but the first in {} is {} x {}; give images of one size",
                      file.string(), shape.y, shape.x, selection.files.front().string(), first.y, first.x));
    }
  }
  const Reader& first = *channels.front();
  io::Header header{{{std::ssize(channels), first.info().shape.y, first.info().shape.x}},
                    first.description(),
                    selection.notes};
  return {std::make_shared<GreyReader>(std::move(header), channels), channels};
}

Image read_image(const std::filesystem::path& path, const std::string& dataset) {
  const Images images = open_images(path, dataset);
  if (const Index count = images.grey->info().shape.z; count != 1) {
    throw InputError(fmt::format("{} holds {} frames, not one image; cut one out with `tomolith convert`",
                                 path.string(), count));
  }
  return images.read(0);
}

Image to_grey(Image image) {
  require_whole(image);
  const Index pixels = image.shape.frame_size();
  float* samples = image.samples.data();
  if (image.shape.z >= 3) {
    for (Index i = 0; i < pixels; ++i)
      samples[i] = 0.2989F * samples[i] + 0.5870F * samples[pixels + i] + 0.1140F * samples[2 * pixels + i];
  }
  image.shape.z = 1;
  image.samples.resize(pixels);
  return image;
}

void write_image(const std::filesystem::path& path, const Image& image, bool overwrite) {
  require_whole(image);
  const StackInfo info{image.shape, image.type};
  const Index channels = image.shape.z;
  const Index pixels = image.shape.frame_size();
  const auto samples = io::scratch(io::bytes_of(info));
  visit(image.type, [&]<class T>(T) {
    T* out = reinterpret_cast<T*>(samples.get());
    for (Index i = 0; i < pixels; ++i) {
      for (Index channel = 0; channel < channels; ++channel)
        *out++ = stored<T>(image.samples[channel * pixels + i]);
    }
  });
  if (channels == 1) {
    const auto writer = create_stack(path, info, {.overwrite = overwrite});
    writer->write(0, 1, samples.get());
    writer->commit();
  } else if (io::extension_of(path) == ".png" &&
             (image.type == DataType::uint8 || image.type == DataType::uint16)) {
    io::write_png_channels(path, info, samples.get(), overwrite);
  } else {
    throw InputError(
        fmt::format("cannot write {} channels of {} to {}: colours need a .png of uint8 or uint16", channels,
                    to_string(image.type), path.string()));
  }
}

}  // namespace tomolith
