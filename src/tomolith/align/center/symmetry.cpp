#include <algorithm>
#include <cmath>
#include <numbers>

#include "tomolith/align/blur.hpp"
#include "tomolith/align/center_cone.hpp"
#include "tomolith/core/statistics.hpp"

namespace tomolith {
namespace {

constexpr int most_steps = 8;
/// A roll counts if it takes away this share of the misfit, lies so many standard errors from 0, and moves a
/// corner by so many pixels.
constexpr double least_gain = 0.05;
constexpr double least_errors = 5;
constexpr double least_move = 0.05;

struct Axis {
  double center = 0;
  double roll = 0;
};

/// An image at one scale, against its mirror image.
class Symmetry {
 public:
  Symmetry(const View<const float>& image, const Scanner& scanner, double smoothing)
      : scanner_(scanner),
        image_(image.device(), image.shape()),
        stride_(std::max<Index>(1, std::llround(smoothing))) {
    const Shape shape = image.shape();
    margin_ = {std::min(smoothing, shape.x / 8.0), std::min(smoothing, shape.y / 8.0)};
    blur(image, margin_, image_);
    image.device().finish();
    double squares = 0;
    const std::vector<double> steps =
        differences([&](PixelPlace p) { return PixelPlace{p.column + 2 * aside(), p.row}; });
    for (const double step : steps) squares += std::isnan(step) ? 0 : step * step;
    floor_ = 1e-3 * squares / static_cast<double>(steps.size());
  }

  /// The mean square of the differences from the mirror image, and their count.
  std::array<double, 2> scatter(Axis axis) const {
    double squares = 0;
    double count = 0;
    for (const double residual : residuals(axis)) {
      if (!std::isnan(residual)) squares += residual * residual, ++count;
    }
    return {squares / count, count};
  }
  double misfit(Axis axis) const { return floor_ + scatter(axis)[0]; }

  /// Whether the finest scale bears out the roll of `rolled`.
  bool prefers(Axis rolled, Axis upright) const {
    // Smoothing by a pixel joins 4 pi of them, and each pair is met twice.
    const auto [left, count] = scatter(rolled);
    const double gain = 1 - left / scatter(upright)[0];
    return std::abs(rolled.roll) * radius() > least_move && gain > least_gain &&
           gain * count / (8 * std::numbers::pi) > least_errors * least_errors * (1 - gain);
  }

  /// The misfit as a share of the misfit a little to the better side. It is 1 where there is nothing to see.
  double share(Axis axis) const {
    const double own = misfit(axis);
    const double other =
        std::min(misfit({axis.center - aside(), axis.roll}), misfit({axis.center + aside(), axis.roll}));
    return own < other ? own / other : 1;
  }

  /// By Gauss-Newton steps.
  Axis refined(Axis axis, bool with_roll) const {
    const Axis probe{0.25, 0.25 / radius()};
    for (int step = 0; step < most_steps; ++step) {
      std::vector<double> values = residuals(axis);
      std::vector<std::vector<double>> terms{slopes(axis, {probe.center, 0})};
      if (with_roll) terms.push_back(slopes(axis, {0, probe.roll}));
      std::vector<double> weights(values.size(), 1);
      for (std::size_t k = 0; k < values.size(); ++k) {
        if (std::isnan(values[k] + terms.front()[k] + terms.back()[k]))
          weights[k] = values[k] = terms.front()[k] = terms.back()[k] = 0;
      }
      const std::vector<double> factors = fit_terms(terms, values, weights).factors;
      const double size = std::hypot(factors[0], with_roll ? factors[1] : 0);
      if (!std::isfinite(size)) break;
      // No step goes farther than the smoothing reaches.
      const double part = std::min(1.0, 8.0 * stride_ / size);
      axis.center -= part * factors[0] * probe.center;
      if (with_roll) axis.roll -= part * factors[1] * probe.roll;
      if (size < 0.01 * stride_) break;
    }
    return axis;
  }

  double radius() const { return std::hypot(image_.shape().x, image_.shape().y) / 2; }

 private:
  double aside() const { return std::max(1.0 * stride_, 0.02 * image_.shape().x); }

  /// NaN near the edges and beyond.
  double at(PixelPlace p) const {
    const Shape shape = image_.shape();
    const bool is_inside = p.column >= margin_.x && p.column < shape.x - 1 - margin_.x &&
                           p.row >= margin_.y && p.row < shape.y - 1 - margin_.y;
    if (!is_inside) return NAN;
    const auto x = static_cast<Index>(p.column);
    const auto y = static_cast<Index>(p.row);
    const float* pixels = image_.data() + y * shape.x + x;
    return std::lerp(std::lerp(pixels[0], pixels[1], p.column - x),
                     std::lerp(pixels[shape.x], pixels[shape.x + 1], p.column - x), p.row - y);
  }

  template <class Partner>
  std::vector<double> differences(const Partner& partner) const {
    const Shape shape = image_.shape();
    std::vector<double> all;
    for (Index y = 0; y < shape.y; y += std::min(stride_, divide_up(shape.y, 16))) {
      for (Index x = 0; x < shape.x; x += stride_) {
        const PixelPlace own{static_cast<double>(x), static_cast<double>(y)};
        const PixelPlace other = partner(own);
        all.push_back(at(other) - at(own));
      }
    }
    return all;
  }

  std::vector<double> residuals(Axis axis) const {
    const Pose pose = scanner_.pose(axis.center, axis.roll);
    return differences([&](PixelPlace p) {
      const Vec3 pixel = pose.point_at(p);
      return pose.place_of({-pixel.x, pixel.y, pixel.z});
    });
  }

  /// The change of the residuals for one `probe`.
  std::vector<double> slopes(Axis axis, Axis probe) const {
    std::vector<double> more = residuals({axis.center + probe.center, axis.roll + probe.roll});
    const std::vector<double> less = residuals({axis.center - probe.center, axis.roll - probe.roll});
    for (std::size_t k = 0; k < more.size(); ++k) more[k] = (more[k] - less[k]) / 2;
    return more;
  }

  const Scanner& scanner_;
  Array<float> image_;
  Index stride_;
  Point margin_;
  double floor_ = 0;  ///< Keeps what is only rounding from counting.
};

}  // namespace

Center find_mirror_axis(const View<const float>& mean, const Scanner& scanner, Monitor& monitor) {
  const auto width = static_cast<double>(mean.shape().x);
  const double coarsest = std::exp2(std::max(0.0, std::floor(std::log2(width / 48))));
  const bool finds_roll = !scanner.setup.detector_roll;
  Axis upright{middle_of(mean.shape().x), scanner.setup.detector_roll.value_or(0)};
  {
    // Nearer an edge, too little overlaps.
    const Symmetry coarse(mean, scanner, coarsest);
    double least = 1;
    for (Index k = 0; k * coarsest / 2 < 0.86 * width; ++k) {
      const Axis tried{0.07 * width + k * coarsest / 2, upright.roll};
      if (const double share = coarse.share(tried); share < least) least = share, upright = tried;
    }
  }
  Axis rolled = upright;
  for (double smoothing = coarsest;; smoothing /= 2) {
    monitor.check();
    const Symmetry level(mean, scanner, smoothing);
    upright = level.refined(upright, false);
    rolled = finds_roll ? level.refined(rolled, true) : upright;
    if (smoothing > 1) continue;
    const bool is_rolled = finds_roll && level.prefers(rolled, upright);
    const Axis best = is_rolled ? rolled : upright;
    Center center{best.center, 1 - std::sqrt(level.share(best))};
    if (is_rolled && center.confidence >= Center::trusted) center.roll = best.roll;
    return center;
  }
}

}  // namespace tomolith
