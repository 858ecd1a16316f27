// Counts the projections that `tv` and FISTA need to come within 1% of the minimiser, times the rest of
// tv's work against its memory floor, and prints JSON.
// Usage: tomolith_bench_convergence radius=220 views=90 slices=4 photons=5000 device=cpu

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <numbers>
#include <random>
#include <span>

#include "common.hpp"
#include "tomolith/solve/tv.hpp"
#include "tomolith/solve/tv_denoiser.hpp"
#include "tomolith/solve/tv_scales.hpp"
#include "tomolith/tomo/angles.hpp"
#include "tomolith/tomo/phantom.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith::bench {
namespace {

constexpr double goal = 0.01;
constexpr Index most_iterations = 2000;

struct Settings {
  double radius = 220;
  Index views = 90;
  Index slices = 4;
  double photons = 5000;
  Index reference_iterations = 200;
  Index fista_steps = 32;
  Precision precision = Precision::fast;
  DeviceOptions device;
  std::optional<double> weight;

  void declare(Options& options) {
    options.add("radius", radius, codec::real(4), "");
    options.add("views", views, codec::integer(1), "");
    options.add("slices", slices, codec::integer(1), "");
    options.add("photons", photons, codec::real(0), "0 for no noise");
    options.add("reference-iterations", reference_iterations, codec::integer(1), "");
    options.add("fista-steps", fista_steps, codec::integer(1), "Denoising steps in each iteration");
    declare_tv_weight(options, weight);
    declare_precision(options, precision);
    device.declare(options);
  }
};

double seconds_of(const Device& device, const std::function<void()>& work) {
  device.finish();
  const auto start = std::chrono::steady_clock::now();
  work();
  device.finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Counts and times another operator's products. An approximate inverse counts as one.
class Counted final : public Operator {
 public:
  explicit Counted(const Operator& a) : Operator(a.device(), a.domain(), a.range()), a_(a) {}

  Hints<float> hints(const Spill* spill) const override {
    Hints<float> hints = a_.hints(spill);
    hints.invert = [this, invert = hints.invert](const auto& b, const auto& x) {
      count([&] { invert(b, x); });
    };
    return hints;
  }

  mutable Index products = 0;
  mutable double seconds = 0;

 private:
  void count(const std::function<void()>& product) const {
    ++products;
    seconds += seconds_of(device(), product);
  }
  void multiply(const Vector<const float>& x, const Vector<float>& y) const override {
    count([&] { a_.apply(x, y); });
  }
  void multiply_adjoint(const Vector<const float>& y, const Vector<float>& x) const override {
    count([&] { a_.adjoint(y, x); });
  }

  const Operator& a_;
};

Array<float> measure(const Device& device, const Geometry& geometry, const Settings& settings) {
  Array<float> data(device, geometry.projection_shape());
  project_phantom(make_phantom(PhantomKind::inserts, settings.radius), geometry, data);
  if (settings.photons == 0) return data;
  std::vector<float> values = to_host(data);
  std::mt19937 random(1);
  for (float& value : values) {
    const Index count = std::poisson_distribution<Index>(settings.photons * std::exp(-value))(random);
    value = static_cast<float>(std::log(settings.photons / std::max<Index>(count, 1)));
  }
  upload(values.data(), data);
  return data;
}

struct Problem {
  const Operator& a;
  Vector<const float> b;
  double weight;
  Vector<float> minimiser;

  double distance(const Vector<float>& x) const {
    const Vector<float> difference = x.like();
    combine(difference, 1, x, -1, minimiser);
    return norm(difference) / norm(minimiser);
  }
};

struct Cost {
  Index products = 0;  ///< 0 if the goal was not reached.
  double seconds = 0;
};

/// Whole calls from zero, so the start and the last residual are counted.
Cost cost_of_tv(const Problem& problem) {
  const Vector<float> x = problem.minimiser.like();
  for (Index iterations = 1; iterations < most_iterations; iterations += 1 + iterations / 16) {
    const Counted a(problem.a);
    fill(x, 0);
    const double seconds = seconds_of(a.device(), [&] {
      tv(a, problem.b, x, {.iterations = iterations, .tolerance = 0, .weight = problem.weight});
    });
    if (problem.distance(x) < goal) return {a.products, seconds};
  }
  return {};
}

/// Beck and Teboulle (2009), from zero, with the longest step, which it is given free, and a warm denoiser.
Cost cost_of_fista(const Problem& problem, Index steps) {
  const Operator& a = problem.a;
  const Vector<float> x = filled(problem.minimiser.like(), 0);
  const Vector<float> previous = x.like();
  const Vector<float> leading = filled(x.like(), 0);
  const Vector<float> shift = filled(x.like(), 0);
  const Vector<float> residual = problem.b.like();
  const TvDenoiser<float> denoiser(x, TvNorm::isotropic, {});
  const double step = 1 / TvScales<float>{a, problem.b, {}, {previous}, {residual}}.squared_norm();
  const double size = norm(problem.minimiser) / std::sqrt(x.shape().size());
  Cost cost;
  for (double t = 1; cost.products < 2 * most_iterations;) {
    cost.seconds += seconds_of(a.device(), [&] {
      a.apply(leading, residual);
      combine(residual, 1, residual, -1, problem.b);
      a.adjoint(residual, denoiser.target);
      combine(denoiser.target, 1, leading, -step, denoiser.target);
      copy(x, previous);
      // The last result moved as the target did is a far better start than the last result itself.
      combine(x, 1, denoiser.target, 1, shift);
      copy(x, denoiser.ahead);
      denoiser.run(x, step * problem.weight, size, steps);
      combine(shift, 1, x, -1, denoiser.target);
      const double next = (1 + std::sqrt(1 + 4 * t * t)) / 2;
      combine(leading, 1 + (t - 1) / next, x, -(t - 1) / next, previous);
      t = next;
    });
    cost.products += 2;
    if (problem.distance(x) < goal) return cost;
  }
  return {};
}

/// The time of an iteration besides its projections, over that of copying the bytes that its passes must
/// read and write.
double share_of_floor(const Problem& problem) {
  const Device& device = problem.a.device();
  const Vector<float> x = problem.minimiser.like();
  const auto besides = [&](Index iterations) {
    const Counted a(problem.a);
    fill(x, 0);
    const double seconds = seconds_of(device, [&] {
      tv(a, problem.b, x, {.iterations = iterations, .tolerance = 0, .weight = problem.weight});
    });
    return seconds - a.seconds;
  };
  // The copies go round as many volumes as the denoiser does, so that caches help both alike.
  std::vector<Vector<float>> ring(6);
  for (Vector<float>& volume : ring) volume = filled(x.like(), 1);
  const double volumes = 14.0 * TvOptions().steps + 10 + 12.0 * problem.b.shape().size() / x.shape().size();
  const auto floor = [&] {
    constexpr int copies = 120;
    return volumes / (2 * copies) * seconds_of(device, [&] {
             for (int k = 0; k < copies; ++k) copy(ring[2 * k % 6], ring[(2 * k + 1) % 6]);
           });
  };
  double shorter = INFINITY, longer = INFINITY, least_floor = INFINITY;
  for (int run = 0; run < 5; ++run) {
    shorter = std::min(shorter, besides(1));
    longer = std::min(longer, besides(6));
    least_floor = std::min(least_floor, floor());
  }
  return (longer - shorter) / 5 / least_floor;
}

void run(const Settings& settings) {
  const Device device = Device::open(settings.device);
  const Index columns = std::lround(settings.radius * 512 / 220);
  const Projector a(
      device, Geometry::parallel(even_angles(settings.views, std::numbers::pi), {settings.slices, columns}),
      settings.precision);
  const Array<float> b = measure(device, a.geometry(), settings);
  Problem problem{a, b, 0, filled(device, a.domain(), 0)};
  const Vector<float> x = problem.minimiser.like();
  const TvScales<float> scales{a, b, {}, {x}, {problem.b.like()}};
  problem.weight = settings.weight.value_or(scales.default_weight(a.hints(nullptr), Monitor::silent()));
  tv(a, b, problem.minimiser,
     {.iterations = settings.reference_iterations, .tolerance = 0, .weight = problem.weight, .steps = 32});

  const Cost ours = cost_of_tv(problem);
  const Cost theirs = cost_of_fista(problem, settings.fista_steps);
  fill(x, 0);
  const Summary summary = tv(a, b, x, {.weight = problem.weight});
  fmt::print(R"({{"device": "{}", "weight": {:.4g}, "tv_projections": {}, "fista_projections": {}, )"
             R"("tv_seconds": {:.4g}, "fista_seconds": {:.4g}, "default_iterations": {}, )"
             R"("default_distance": {:.3g}, "other_work_over_floor": {:.3g}}})"
             "\n",
             device.info().name, problem.weight, ours.products, theirs.products, ours.seconds, theirs.seconds,
             summary.residuals.size(), problem.distance(x), share_of_floor(problem));
}

}  // namespace
}  // namespace tomolith::bench

int main(int count, char** arguments) {
  return tomolith::bench::run_with(count, arguments, tomolith::bench::run);
}
