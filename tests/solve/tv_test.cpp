#include "tomolith/solve/tv.hpp"

#include <array>
#include <bit>
#include <numeric>

#include "support/solvers.hpp"
#include "tomolith/tomo/fbp.hpp"

namespace tomolith {
namespace {

using namespace test;
using Values = std::vector<double>;

DEVICE_SUITE(Tv);

/// A matrix on the host, by rows.
struct Table {
  Values times(const Values& in, bool transposed = false) const {
    const Index columns = domain.size();
    Values out(transposed ? columns : range.size());
    for (Index i = 0; i < range.size(); ++i) {
      for (Index j = 0; j < columns; ++j)
        out[transposed ? j : i] += entries[i * columns + j] * in[transposed ? i : j];
    }
    return out;
  }

  Shape domain;
  Shape range;
  Values entries;
};

template <class T, class U>
std::vector<T> as(const std::vector<U>& values) {
  return {values.begin(), values.end()};
}

Table random_table(Shape domain, Index rows) {
  return {domain, {1, 1, rows}, as<double>(noise(domain.size() * rows, 1))};
}

Table table_of(const Operator& a) {
  Table table{a.domain(), a.range(), {}};
  for (Index i = 0; i < a.range().size(); ++i) {
    std::vector<float> unit(a.range().size());
    unit[i] = 1;
    std::ranges::copy(product(a, unit, true), std::back_inserter(table.entries));
  }
  return table;
}

/// An operator with no hints.
template <class T>
class TableOperator final : public BasicOperator<T> {
 public:
  TableOperator(const Device& device, Table table)
      : BasicOperator<T>(device, table.domain, table.range), table_(std::move(table)) {}

 private:
  void multiply(const Vector<const T>& x, const Vector<T>& y) const override {
    upload(as<T>(table_.times(as<double>(to_host(x.block())))).data(), y.block());
  }
  void multiply_adjoint(const Vector<const T>& y, const Vector<T>& x) const override {
    upload(as<T>(table_.times(as<double>(to_host(y.block())), true)).data(), x.block());
  }

  Table table_;
};

/// A small problem, and its minimiser by the method of Condat (2013) in double, from the definition alone.
struct Small {
  Small(Table given, const TvOptions& chosen, bool with_arrays) : table(std::move(given)), options(chosen) {
    Values truth(table.domain.size());
    for (Index i = 0; i < std::ssize(truth); ++i)
      truth[i] = (i % table.domain.x > 1) + 0.7 * (2 * i > std::ssize(truth)) - 0.4;
    b = table.times(truth);
    const std::vector<float> errors = noise(std::ssize(b), 2);
    for (std::size_t i = 0; i < b.size(); ++i) b[i] = static_cast<float>(b[i] + 0.3 * errors[i]);
    if (!with_arrays) return;
    weights = as<double>(noise(std::ssize(b), 3, 0.2F, 3));
    for (std::size_t i = 0; i < b.size(); i += 9) weights[i] = 0, b[i] = 1e4;
    support.assign(truth.size(), -2);
    for (std::size_t i = 3; i < truth.size(); i += 11) support[i] = 0;
  }

  Values gradient(const Values& x, double share_of_b) const {
    Values r = table.times(x);
    for (std::size_t i = 0; i < r.size(); ++i)
      r[i] = (r[i] - share_of_b * b[i]) * (weights.empty() ? 1 : weights[i]);
    return table.times(r, true);
  }

  double curvature() const {
    Values x = as<double>(noise(table.domain.size(), 4));
    double size = 0;
    for (int step = 0; step < 100; ++step) {
      x = gradient(x, 0);
      size = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
      for (double& value : x) value /= size;
    }
    return size;
  }

  Values minimiser() const {
    const Shape n = table.domain;
    const auto next = [&](Index i) {
      return std::array{i % n.x + 1 < n.x ? i + 1 : i, i / n.x % n.y + 1 < n.y ? i + n.x : i,
                        i + n.frame_size() < n.size() ? i + n.frame_size() : i};
    };
    const double radius = *options.weight;
    const double tau = 1 / curvature();
    const double sigma = 0.04 / tau;
    Values x(n.size());
    std::vector<std::array<double, 3>> p(n.size());
    for (double change = 1; change > 1e-11;) {
      Values slope = gradient(x, 1);
      for (Index i = 0; i < n.size(); ++i) {
        for (int k = 0; k < 3; ++k) slope[next(i)[k]] += p[i][k], slope[i] -= p[i][k];
      }
      Values leading(n.size());
      change = 0;
      for (Index i = 0; i < n.size(); ++i) {
        double value = std::clamp(x[i] - tau * slope[i], options.lower.value_or(options.nonneg ? 0 : -1e9),
                                  options.upper.value_or(1e9));
        if (!support.empty() && support[i] == 0) value = 0;
        leading[i] = 2 * value - x[i];
        change = std::max(change, std::abs(value - std::exchange(x[i], value)));
      }
      for (Index i = 0; i < n.size(); ++i) {
        for (int k = 0; k < 3; ++k) p[i][k] += sigma * (leading[next(i)[k]] - leading[i]);
        const double length = std::hypot(p[i][0], p[i][1], p[i][2]);
        for (double& part : p[i]) {
          const double size = options.norm == TvNorm::isotropic ? length : std::abs(part);
          if (size > radius) part *= radius / size;
        }
      }
    }
    return x;
  }

  template <class T>
  std::vector<T> solve(const BasicOperator<T>& a, double start = 0) const {
    const auto put = [&](const Values& values, Shape shape) {
      return to_device(a.device(), as<T>(values), values.empty() ? Shape{} : shape);
    };
    const Vector<T> x = filled(Vector<T>(a.device(), a.domain()), start);
    const Summary summary = tv(a, put(b, a.range()), x, options, Monitor::silent(),
                               {put(weights, a.range()), put(support, a.domain())});
    EXPECT_EQ(summary.stop_reason, StopReason::converged);
    return to_host(x.block());
  }

  Table table;
  TvOptions options;
  Values b, weights, support;
};

struct Notes final : Monitor {
  void note(std::string_view line) override { text += line; }
  double weight() const { return std::stod(text.substr(text.find(' '))); }
  std::string text;
};

/// The inserts, with the noise of `photons` if there are any.
struct Scan {
  Scan(const Device& device, double r, const Detector& detector, Index views, double photons)
      : radius(r),
        a(device, Geometry::parallel(even_angles(views, pi), detector)),
        values(integrals(inserts(r), even_angles(views, pi), detector)) {
    std::mt19937 random(1);
    for (float& value : values) {
      if (photons > 0)
        value = std::log(photons / std::poisson_distribution(photons * std::exp(-value))(random));
    }
    b = to_device(device, values, a.range());
  }

  double error(const View<const float>& x) const {
    const Grid& grid = a.geometry().volume();
    const double field = a.geometry().field_radius();
    return relative_error(within(to_host(x), grid, field),
                          within(voxels(inserts(radius), grid), grid, field));
  }
  std::vector<float> solve(const TvOptions& options = {}, Monitor& monitor = Monitor::silent()) const {
    const Vector<float> x = filled(a.device(), a.domain(), 0);
    tv(a, b, x, options, monitor);
    return to_host(x.block());
  }

  double radius;
  Projector a;
  std::vector<float> values;
  Array<float> b;
};

TEST_P(Tv, ReachesTheMinimiserWithAMatrixInDouble) {
  const TvOptions plain{.iterations = 5000, .tolerance = 1e-9, .weight = 1.5, .steps = 4};
  TvOptions bounded = plain;
  bounded.lower = 0.1, bounded.upper = 1;
  TvOptions blocky = plain;
  blocky.norm = TvNorm::anisotropic, blocky.nonneg = true;
  TvOptions least_squares = plain;
  least_squares.weight = 0;
  for (const Small& problem :
       {Small(random_table({3, 4, 5}, 45), plain, false), Small(random_table({3, 4, 5}, 70), bounded, true),
        Small(random_table({1, 7, 5}, 30), blocky, true),
        Small(random_table({1, 1, 9}, 30), least_squares, true)}) {
    EXPECT_LT(
        relative_error(problem.solve(TableOperator<double>(device, problem.table)), problem.minimiser()),
        1e-6)
        << to_string(problem.table.range);
  }
}

TEST_P(Tv, ReachesOneMinimiserWithAProjectorFromAnyStart) {
  // The last geometry's slices are not its rows.
  for (const auto& [height, with_arrays] : {std::pair{1.0, false}, {1.0, true}, {0.8, false}}) {
    const Projector a(device,
                      Geometry::parallel(std::vector{0.1, 0.5, 1.3, 1.4, 2.6}, {3, 7, 1, 3.25})
                          .with_volume(Grid::centered({3, 4, 5}, {1, 1, height})),
                      Precision::exact);
    const Small problem(table_of(a), {.iterations = 2000, .tolerance = 2e-6, .weight = 0.2, .upper = 1.1},
                        with_arrays);
    const Values minimiser = problem.minimiser();
    // Only an exact zero is replaced by the filtered back-projection.
    for (const double start : {0.0, 1e-20, 5.0})
      EXPECT_LT(relative_error(problem.solve(a, start), minimiser), 2e-4) << height << " " << start;
  }
}

TEST_P(Tv, SolvesTheFewViewsProblemWithItsDefaults) {
  const Scan scan(device, 55, {5, 129}, 24, 5000);
  const Vector<float> x = filled(device, scan.a.domain(), 0);
  const Summary summary = tv(scan.a, scan.b, x);
  EXPECT_LT(scan.error(x.block()), 0.2 * scan.error(fbp(scan.b, scan.a.geometry())));
  EXPECT_EQ(summary.stop_reason, StopReason::converged);
  EXPECT_LT(summary.residuals.size(), 30U);
  EXPECT_NEAR(summary.residuals.back(), relative_error(product(scan.a, to_host(x.block())), scan.values),
              1e-5);
}

TEST_P(Tv, DefaultsSuitOtherViewsAndNoise) {
  // With all the views that it needs, filtered back-projection has only its noise to lose.
  for (const auto& [views, photons, share] : {std::tuple{12, 0, 0.4}, {16, 300, 0.4}, {100, 2000, 1.0}}) {
    const Scan scan(device, 27, {3, 63}, views, photons);
    const auto error = [&](const std::vector<float>& x) {
      return scan.error(to_device(device, x, scan.a.domain()));
    };
    Notes notes;
    const std::vector<float> x = scan.solve({}, notes);
    EXPECT_LT(error(x), share * scan.error(fbp(scan.b, scan.a.geometry()))) << views;
    for (const double factor : {0.2, 5.0})
      EXPECT_LT(error(x), error(scan.solve({.weight = factor * notes.weight()}))) << views << " " << factor;
    EXPECT_LT(relative_error(x, scan.solve({.iterations = 100, .tolerance = 0})), 0.01) << views;
  }
}

/// Rounds what it is given to 11 bits, as tensor cores do.
class Rounded final : public Operator {
 public:
  explicit Rounded(const Operator& a) : Operator(a.device(), a.domain(), a.range()), a_(a) {}
  Hints<float> hints(const Spill* spill) const override { return a_.hints(spill); }

 private:
  Array<float> rounded(const Vector<const float>& in) const {
    std::vector<float> values = to_host(in.block());
    for (float& value : values)
      value = std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1fffU);
    return to_device(device(), values, in.shape());
  }
  void multiply(const Vector<const float>& x, const Vector<float>& y) const override {
    a_.apply(rounded(x), y);
  }
  void multiply_adjoint(const Vector<const float>& y, const Vector<float>& x) const override {
    a_.adjoint(rounded(y), x);
  }

  const Operator& a_;
};

TEST_P(Tv, StopsAndStaysWithRoundedProducts) {
  const Scan scan(device, 27, {1, 63}, 90, 0);
  const Vector<float> x = filled(device, scan.a.domain(), 0);
  EXPECT_EQ(tv(Rounded(scan.a), scan.b, x).stop_reason, StopReason::converged);
  const TvOptions long_run{.iterations = 200, .tolerance = 0};
  tv(Rounded(scan.a), scan.b, x, long_run);
  EXPECT_LT(relative_error(to_host(x.block()), scan.solve(long_run)), 1e-3);
}

TEST_P(Tv, FindsTheNoiseInRowsOfAnyOrder) {
  const auto notes_for = [&](Index rows) {
    const Small problem(random_table({1, 6, 7}, rows), {}, false);
    const TableOperator<float> a(device, problem.table);
    Notes notes;
    tv(a, to_device(device, as<float>(problem.b)), filled(device, a.domain(), 0), {.iterations = 1}, notes);
    return notes;
  };
  // Entries and errors are uniform, up to 1 and 0.3.
  EXPECT_NEAR(notes_for(300).weight() / (2.5 * std::sqrt(0.03 * 300 / 3)), 1, 0.25);
  EXPECT_THAT(notes_for(20).text, ::testing::HasSubstr("assumed"));
}

TEST_P(Tv, NoResultDependsOnUnits) {
  const auto solve = [&](double length, float value, float weight, bool with_hints) {
    const Projector a(device, Geometry::parallel(even_angles(16, pi), {1, 11, length}), Precision::exact);
    std::vector<float> b = integrals(inserts(4), even_angles(16, pi), {1, 11});
    for (float& entry : b) entry *= value;
    const Vector<float> x = filled(device, a.domain(), 0);
    const TableOperator<float> plain(device, table_of(a));
    tv(with_hints ? static_cast<const Operator&>(a) : plain, to_device(device, b, a.range()), x,
       {.iterations = 20}, Monitor::silent(), {filled(device, a.range(), weight)});
    combine(x, length / value, x, 0, x);
    return to_host(x.block());
  };
  for (const bool with_hints : {true, false}) {
    const std::vector<float> expected = solve(1, 1, 1, with_hints);
    EXPECT_LT(relative_error(solve(1e-9, 1e3, 1e-4, with_hints), expected), 1e-3) << with_hints;
    EXPECT_LT(relative_error(solve(1e9, 1e-3, 1e4, with_hints), expected), 1e-3) << with_hints;
  }
}

TEST_P(Tv, ZeroDataConvergesAtOnce) {
  const Projector a(device, Geometry::parallel(even_angles(9, pi), {1, 9}));
  const Vector<float> x = filled(device, a.domain(), 0);
  const Summary summary = tv(a, filled(device, a.range(), 0), x);
  EXPECT_EQ(summary.stop_reason, StopReason::converged);
  EXPECT_THAT(summary.residuals, ::testing::ElementsAre(0));
  EXPECT_EQ(norm(x), 0);
}

TEST_P(Tv, FillsVoxelsThatNoRayMeets) {
  // A constant fits the data and has no variation. In the second case the axis is off the detector.
  for (const double center : {2.0, -3.0}) {
    const Projector a(device, Geometry::parallel(std::vector{0.0, 0.1}, {1, 5, 1, center})
                                  .with_volume(Grid::centered({1, 21, 21})));
    const std::vector<float> flat(a.domain().size(), 2);
    const Vector<float> x = filled(device, a.domain(), 0);
    const Summary summary = tv(a, to_device(device, product(a, flat), a.range()), x, {.weight = 1});
    EXPECT_EQ(summary.stop_reason, StopReason::converged);
    EXPECT_LT(relative_error(to_host(x.block()), flat), 0.02) << center;
  }
}

TEST_P(Tv, TakesTinyScans) {
  for (const Shape data : {Shape{1, 1, 1}, Shape{1, 2, 2}, Shape{2, 3, 3}, Shape{3, 1, 17}}) {
    const Projector a(device, Geometry::parallel(even_angles(data.z, pi), {data.y, data.x}));
    const Summary summary =
        tv(a, to_device(device, product(a, std::vector<float>(a.domain().size(), 1)), data),
           filled(device, a.domain(), 0));
    EXPECT_EQ(summary.stop_reason, StopReason::converged) << to_string(data);
    EXPECT_LT(summary.residuals.back(), 0.02) << to_string(data);
  }
}

TEST_P(Tv, SpillsAndResumes) {
  expect_spilling_and_resuming(device, [](const auto& a, const auto& b, const auto& x, Monitor& monitor) {
    return tv(a, b, x, {.iterations = 5, .steps = 3}, monitor);
  });
}

TEST_P(Tv, SpillsAndResumesWithWeightsAndSupport) {
  expect_spilling_and_resuming(device, [](const auto& a, const auto& b, const auto& x, Monitor& monitor) {
    const auto random = [&](const Vector<float>& vector) {
      const Shape shape = vector.shape();
      std::vector<float> values = noise(shape.size(), 1, -0.1F, 2);
      for (float& value : values) value = std::max(value, 0.0F);

      vector.write(0, 0, to_device(a.device(), values, shape));
      return vector;
    };
    return tv(a, b, x, {.iterations = 5, .nonneg = true, .steps = 2}, monitor,
              {random(b.like()), random(x.like())});
  });
}

TEST_P(Tv, RefusesBadInputByName) {
  const Projector a(device, Geometry::parallel(even_angles(9, pi), {1, 9}));
  const Vector<float> x = filled(device, a.domain(), 0);
  const Vector<float> b = filled(device, a.range(), 1);
  const auto with = [&](const TvArrays<float>& arrays) { tv(a, b, x, {}, Monitor::silent(), arrays); };
  EXPECT_ERROR(tv(a, filled(device, a.range(), NAN), x), InputError, "81 values of the data");
  EXPECT_ERROR(tv(a, b, x, {.weight = -1}), InputError, "--tv-weight");
  EXPECT_ERROR(tv(a, b, x, {.nonneg = true, .upper = -1}), InputError, "--upper");
  EXPECT_ERROR(with({.weights = x}), InputError, "1 x 9 x 9, but 9 x 1 x 9");
  EXPECT_ERROR(with({.support = b}), InputError, "the support");
  EXPECT_ERROR(with({filled(device, a.range(), -1)}), InputError, "81 of the weights are negative");
  EXPECT_ERROR(with({filled(device, a.range(), 0)}), InputError, "all the weights are 0");
  EXPECT_ERROR(with({filled(device, a.range(), INFINITY)}), InputError, "81 values of the weights");
}

}  // namespace
}  // namespace tomolith
