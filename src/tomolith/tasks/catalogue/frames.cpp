// Tasks that move the pixels of each frame.

#include "tomolith/tasks/catalogue/frames.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/compute/frame_sums.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/correct/flat_field.hpp"
#include "tomolith/tasks/catalogue/catalogue.hpp"
#include "tomolith/tasks/catalogue/frames.kernel.hpp"

namespace tomolith::catalogue {
namespace {

Codec<Index> offset_codec() { return codec::integer(-1'000'000'000, 1'000'000'000); }

Stage strided(Shape shape, Index first, Shape steps) {
  return stage_of({shape}, [=](Batches from, const View<float>& out) {
    launch(out.device(), kernels::take_strided, out.shape(), out, from[0], first, steps);
  });
}

struct Crop {
  Shape corner;
  std::optional<Index> width;
  std::optional<Index> height;
  bool from_center = false;

  void declare(Options& options) {
    options.add("x", corner.x, count_codec(0), "The first column");
    options.add("y", corner.y, count_codec(0), "The first row");
    options.add("width", width, count_codec(), "The most columns (default: the rest)");
    options.add("height", height, count_codec(), "The most rows (default: the rest)");
    options.add("from-center", from_center, codec::flag(), "Round the middle, in place of x and y");
  }

  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in);
    const auto side = [&](Index first, std::optional<Index> count, Index size, const char* what) {
      const Index most = std::min(count.value_or(size), size);
      first = from_center ? size / 2 - most / 2 : first;
      return Range{first, std::max(first + 1, std::min(first + most, size))}.within(size, what);
    };
    const Range rows = side(corner.y, height, shape.y, "rows");
    const Range columns = side(corner.x, width, shape.x, "columns");
    return strided({shape.z, rows.size(), columns.size()}, rows.begin * shape.x + columns.begin,
                   {shape.frame_size(), shape.x, 1});
  }
};

struct Pad {
  Shape corner;
  std::optional<Index> width;
  std::optional<Index> height;
  int outside = dialect::outside_zero;

  void declare(Options& options) {
    options.add("x", corner.x, offset_codec(), "The output's column of the input's first");
    options.add("y", corner.y, offset_codec(), "The output's row of the input's first");
    options.add("width", width, count_codec(), "Of the output (default: the input's)");
    options.add("height", height, count_codec(), "Of the output (default: the input's)");
    options.add("addressing-mode", outside,
                codec::choice_of({{"clamp", dialect::outside_zero},
                                  {"none", dialect::outside_zero},
                                  {"clamp_to_edge", dialect::outside_nearest},
                                  {"repeat", dialect::outside_repeat},
                                  {"mirrored_repeat", dialect::outside_mirror}}),
                "What lies outside the input; clamp is 0");
  }

  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in);
    return stage_of({{shape.z, height.value_or(shape.y), width.value_or(shape.x)}},
                    [shape, *this](Batches from, const View<float>& out) {
                      launch(out.device(), kernels::pad_frames, out.shape(), out, from[0], shape, corner,
                             outside);
                    });
  }
};

struct Bin {
  Index size = 2;

  void declare(Options& options) {
    options.add("size", size, codec::integer(1, 1024), "The side of a square");
  }

  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in, true);
    return stage_of({{1, shape.y / size, shape.x / size}}, [side = size](Batches from,
                                                                         const View<float>& out) {
      bin_pixels(from[0], side, side, out);
      launch(out.device(), kernels::scale_values, {1, 1, out.size()}, out, static_cast<float>(side * side));
    });
  }
};

struct Flip {
  int is_vertical = 0;

  void declare(Options& options) {
    options.add("direction", is_vertical, codec::choice_of({{"horizontal", 0}, {"vertical", 1}}),
                "Reverse the columns, or the rows");
  }

  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in);
    if (is_vertical == 0) return strided(shape, shape.x - 1, {shape.frame_size(), shape.x, -1});
    return strided(shape, (shape.y - 1) * shape.x, {shape.frame_size(), -shape.x, 1});
  }
};

std::vector<double> column_sums(const View<const float>& frames, Index first, Index count) {
  const Array<float> part(frames.device(), {frames.shape().z, frames.shape().y, count});
  copy_box(frames, {0, 0, first}, part, {}, part.shape());
  return frame_sums(part);
}

struct Stitch {
  Index shift = 0;
  bool adjusts = true;
  bool blends = false;

  void declare(Options& options) {
    options.add("shift", shift, offset_codec(),
                "The column of input 0 where input 1 starts; negative to exchange them");
    options.add("adjust-mean", adjusts, codec::flag(),
                "Scale the right image to the left one's mean in their overlap");
    options.add("blend", blends, codec::flag(),
                "Fade from one to the other there, where otherwise the left one counts");
  }

  Stage prepare(Inputs in) const {
    const std::size_t first = shift < 0 ? 1 : 0;
    const Index start = std::abs(shift);
    const Index height = real_shape(in, true).y;
    const Shape left = in[first].shape;
    const Shape right = in[1 - first].shape;
    const Index overlap = left.x - start;
    if (left.y != right.y || overlap < 0 || overlap > right.x)
      throw InputError(fmt::format("images of {} and {} do not join at a shift of {}", to_string(in[0].shape),
                                   to_string(in[1].shape), shift));
    return stage_of({{1, height, start + right.x}}, [=, *this](Batches from, const View<float>& out) {
      std::vector<float> gains(out.shape().z, 1);
      if (adjusts && overlap > 0) {
        std::ranges::transform(column_sums(from[first], start, overlap),
                               column_sums(from[1 - first], 0, overlap), gains.begin(),
                               [](double a, double b) { return b != 0 ? static_cast<float>(a / b) : 1; });
      }
      launch(out.device(), kernels::stitch_frames, out.shape(), out, from[first], left, from[1 - first],
             right.x, start, to_device(out.device(), gains), blends);
    });
  }
};

}  // namespace

void swap_frames_and_rows(const View<const float>& in, const View<float>& out) {
  const Shape shape = in.shape();
  require_shape("the exchanged frames", out.shape(), {shape.y, shape.z, shape.x});
  launch(out.device(), kernels::take_strided, out.shape(), out, in, 0, {shape.x, shape.frame_size(), 1});
}

void add_frame_tasks(Catalogue& all, const Setting& /*setting*/) {
  all.push_back(task_type<Crop>({{"crop"}, "A part of each frame"}));
  all.push_back(task_type<Pad>({{"pad"}, "Each frame within a larger one"}));
  all.push_back(task_type<Bin>({{"bin"}, "The sums of squares of pixels"}));
  all.push_back(task_type<Flip>({{"flip"}, "Each frame's mirror image"}));
  all.push_back(task_type({{"transpose"}, "Exchanges rows and columns"}, [](NoProperties, Inputs in) {
    const Shape shape = real_shape(in);
    return strided({shape.z, shape.x, shape.y}, 0, {shape.frame_size(), 1, shape.x});
  }));
  all.push_back(task_type<Stitch>({{"stitch"}, "Joins two images side by side", 2}));
}

}  // namespace tomolith::catalogue
