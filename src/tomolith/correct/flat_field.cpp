#include "tomolith/correct/flat_field.hpp"

#include <fmt/format.h>

#include "tomolith/core/error.hpp"
#include "tomolith/correct/flat_field.kernel.hpp"

namespace tomolith {
namespace {

Shape one_frame(Shape shape) { return {1, shape.y, shape.x}; }

int is_float(const RawView& raw) { return raw.type == DataType::float32 ? 1 : 0; }

}  // namespace

RawView::RawView(const View<const std::byte>& samples, DataType its_type)
    : bytes(samples),
      type(its_type),
      shape{samples.shape().z, samples.shape().y, samples.shape().x / size_of(its_type)} {
  if (type != DataType::uint16 && type != DataType::float32) {
    throw InputError(fmt::format("raw samples are uint16 or float32, not {}", to_string(type)));
  }
}

void average_frames(const RawView& frames, const View<float>& mean) {
  require_shape("the mean", mean.shape(), one_frame(frames.shape));
  launch(mean.device(), kernels::mean_of_frames, mean.shape(), mean, frames.bytes.as<const dialect::uchar>(),
         is_float(frames), frames.shape);
}

Index correct_projections(const RawView& raw, Values values, bool invert, const View<const float>& flat,
                          const View<const float>& dark, const View<float>& out) {
  require_shape("the corrected projections", out.shape(), raw.shape);
  if (needs_logarithm(values)) {
    require_shape("the flat", flat.shape(), one_frame(raw.shape));
    require_shape("the dark", dark.shape(), one_frame(raw.shape));
  }
  const dialect::Reading reading{raw.shape, is_float(raw), needs_logarithm(values) ? 1 : 0,
                                 invert ? -1.0F : 1.0F};
  return static_cast<Index>(launch(out.device(), kernels::correct_and_repair, out.shape(), out, reading,
                                   raw.bytes.as<const dialect::uchar>(), flat, dark));
}

void normalise_frames(const View<float>& frames, const std::vector<double>& offsets,
                      const std::vector<double>& gains) {
  const auto list = [&](const std::vector<double>& values) {
    return to_device(frames.device(), std::vector<float>(values.begin(), values.end()),
                     {1, 1, frames.shape().z});
  };
  launch(frames.device(), kernels::normalise_each, frames.shape(), frames, list(offsets), list(gains));
}

void bin_pixels(const View<const float>& in, Index rows, Index columns, const View<float>& out) {
  require_shape("the binned frames", out.shape(),
                {in.shape().z, in.shape().y / rows, in.shape().x / columns});
  launch(out.device(), kernels::mean_of_pixels, out.shape(), out, in, in.shape(), static_cast<int>(rows),
         static_cast<int>(columns));
}

}  // namespace tomolith
