#include "tomolith/correct/flat_field.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/correct/flat_field.kernel.hpp"

namespace tomolith {
namespace {

Shape one_frame(Shape shape) { return {1, shape.y, shape.x}; }

int is_float(const RawView& raw) { return raw.type == DataType::float32 ? 1 : 0; }

/// For views between two flats. Each lies its share of the way from the first to the later.
struct References {
  View<const float> flat;
  View<const float> later;
  View<const float> shares;
  View<const float> dark;
};

/// Without references there is no logarithm.
Index repair(double invalid, const RawView& raw, float sign, const References& with, const View<float>& out) {
  if (invalid == 0) return 0;
  launch(out.device(), kernels::repair_pixels, out.shape(), out,
         {raw.shape, is_float(raw), with.flat.size() > 0 ? 1 : 0, sign}, raw.bytes.as<const dialect::uchar>(),
         with.flat, with.later, with.shares, with.dark);
  return static_cast<Index>(invalid);
}

Index absorb(const RawView& raw, float sign, const References& with, const View<float>& out) {
  const auto run = [&](const auto& kernel, const auto& samples) {
    return launch(out.device(), kernel, out.shape(), out, samples, raw.shape.x, sign, with.flat, with.later,
                  with.shares, with.dark);
  };
  const double invalid = is_float(raw) != 0
                             ? run(kernels::absorb_floats, raw.bytes.as<const float>())
                             : run(kernels::absorb_counts, raw.bytes.as<const dialect::ushort>());
  return repair(invalid, raw, sign, with, out);
}

}  // namespace

RawView::RawView(const View<const std::byte>& samples, DataType its_type)
    : bytes(samples),
      type(its_type),
      shape{samples.shape().z, samples.shape().y, samples.shape().x / size_of(its_type)} {
  if (type != DataType::uint16 && type != DataType::float32) {
    throw InputError(fmt::format("raw samples are uint16 or float32, not {}", to_string(type)));
  }
}

RawView RawView::frames(Index first, Index count) const { return {bytes.frames(first, count), type}; }

Index average_frames(const RawView& frames, const View<float>& mean) {
  require_shape("the mean", mean.shape(), one_frame(frames.shape));
  const Device& device = mean.device();
  const auto samples = frames.bytes.as<const dialect::uchar>();
  const Array<float> ranges(device, frames.shape.z > 1 ? mean.shape() : Shape{});
  launch(device, kernels::range_of_frames, ranges.shape(), ranges, samples, is_float(frames), frames.shape);
  return static_cast<Index>(launch(device, kernels::mean_of_frames, mean.shape(), mean, samples,
                                   is_float(frames), frames.shape, ranges));
}

Index correct_projections(const RawView& raw, Values values, bool invert, const View<const float>& flats,
                          const View<const float>& dark, const View<float>& out,
                          std::span<const double> times) {
  require_shape("the corrected projections", out.shape(), raw.shape);
  const float sign = invert ? -1.0F : 1.0F;
  if (!needs_logarithm(values)) {
    const double invalid = launch(out.device(), kernels::copy_samples, out.shape(), out,
                                  raw.bytes.as<const dialect::uchar>(), is_float(raw), sign);
    return repair(invalid, raw, sign, {}, out);
  }
  const Index last = flats.shape().z - 1;
  require_shape("the flat", {times.empty() ? last + 1 : 1, flats.shape().y, flats.shape().x},
                one_frame(raw.shape));
  require_shape("the dark", dark.shape(), one_frame(raw.shape));
  if (!times.empty()) require_shape("the times", {1, 1, std::ssize(times)}, {1, 1, raw.shape.z});
  const auto time = [&](Index view) {
    return times.empty() ? 0 : std::clamp(times[view], 0.0, static_cast<double>(last));
  };
  Index repaired = 0;
  for (Index first = 0, end = 0; first < raw.shape.z; first = end) {
    const double earlier = std::floor(time(first));
    std::vector<float> shares;
    for (; end < raw.shape.z && std::floor(time(end)) == earlier; ++end)
      shares.push_back(static_cast<float>(time(end) - earlier));
    const auto frame = static_cast<Index>(earlier);
    const Array<float> listed = to_device(out.device(), shares);
    repaired += absorb(raw.frames(first, end - first), sign,
                       {flats.frames(frame, 1), flats.frames(std::min(frame + 1, last), 1), listed, dark},
                       out.frames(first, end - first));
  }
  return repaired;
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
