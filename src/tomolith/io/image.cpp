#include "tomolith/io/image.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "tomolith/core/error.hpp"
#include "tomolith/io/png.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith {
namespace {

bool is_png(const io::Path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         io::File(path).text(0, 16).starts_with(io::png_format().signatures.front());
}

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

Image read_image(const std::filesystem::path& path, const std::string& dataset) {
  const bool by_channel = dataset.empty() && is_png(path);
  const io::SharedReader reader = by_channel ? io::open_png_channels(path) : open_stack(path, dataset);
  const Shape shape = reader->info().shape;
  if (!by_channel && shape.z != 1) {
    throw InputError(fmt::format("{} holds {} frames, not one image; cut one out with `tomolith convert`",
                                 path.string(), shape.z));
  }
  Image image{shape, reader->info().type, std::vector<float>(shape.size())};
  const auto stored_samples = io::scratch(io::bytes_of(reader->info()));
  reader->read(Range{0, shape.z}.indices(), {0, shape.y}, {0, shape.x}, stored_samples.get());
  visit(image.type, [&]<class T>(T) {
    std::copy_n(reinterpret_cast<const T*>(stored_samples.get()), shape.size(), image.samples.begin());
  });
  return image;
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
