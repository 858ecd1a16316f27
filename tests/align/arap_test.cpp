#include "tomolith/align/arap.hpp"

#include <complex>
#include <fstream>
#include <iterator>

#include "support/devices.hpp"
#include "tomolith/io/image.hpp"

namespace tomolith {
namespace {

using Complex = std::complex<double>;

DEVICE_SUITE(Arap);

Complex complex_of(Point p) { return {p.x, p.y}; }
Point point_of(Complex z) { return {z.real(), z.imag()}; }

/// The definition in double precision, for pins whose cells lie within the mask.
struct Definition {
  const ArapMeshes& meshes;
  ArapOptions options;
  Index mesh = 0;

  Index size() const { return meshes.rows * meshes.columns; }
  bool exists(Index i) const { return meshes.mask.empty() || meshes.mask[i] != 0; }
  Complex rest(Index i) const {
    if (!meshes.rest.empty()) return {meshes.rest[2 * i], meshes.rest[2 * i + 1]};
    const auto [row, column] = std::div(i, meshes.columns);
    return Complex(column, row) * (1.0 * meshes.spacing);
  }
  std::vector<Index> neighbours(Index i) const {
    std::vector<Index> all;
    if (i % meshes.columns > 0) all.push_back(i - 1);
    if ((i + 1) % meshes.columns > 0) all.push_back(i + 1);
    if (i >= meshes.columns) all.push_back(i - meshes.columns);
    if (i + meshes.columns < size()) all.push_back(i + meshes.columns);
    std::erase_if(all, [&](Index j) { return !exists(i) || !exists(j); });
    return all;
  }

  /// Also gives the length of the gradient by the positions and by the angles.
  double energy(const ArapResult& result, double* steepness = nullptr) const {
    const auto p = [&](Index i) { return complex_of(result.position(mesh, 0, i)); };
    std::vector<Complex> gradient(size());
    double twice = 0;
    double squares = 0;
    for (Index i = 0; i < size(); ++i) {
      double torque = 0;
      for (const Index j : neighbours(i)) {
        const Complex turned = std::polar<double>(1, result.angles[mesh * size() + i]) * (rest(i) - rest(j));
        const Complex strain = p(i) - p(j) - turned;
        twice += options.rigidity_weight * std::norm(strain);
        gradient[i] += options.rigidity_weight * strain;
        gradient[j] -= options.rigidity_weight * strain;
        torque += options.rigidity_weight * (strain * std::conj(turned)).imag() / std::abs(turned);
      }
      squares += torque * torque;
    }
    for (const Pin& pin : meshes.pins[mesh]) {
      const Point at{pin.source.x / meshes.spacing, pin.source.y / meshes.spacing};
      std::vector<std::pair<Index, double>> shares;
      for (Index row = std::floor(at.y); row <= std::ceil(at.y); ++row) {
        for (Index column = std::floor(at.x); column <= std::ceil(at.x); ++column)
          shares.emplace_back(row * meshes.columns + column,
                              (1 - std::abs(at.x - column)) * (1 - std::abs(at.y - row)));
      }
      Complex miss = -complex_of(pin.target);
      for (const auto& [i, share] : shares) miss += share * p(i);
      twice += options.fit_weight * pin.weight * std::norm(miss);
      for (const auto& [i, share] : shares) gradient[i] += options.fit_weight * pin.weight * share * miss;
    }
    for (const Complex value : gradient) squares += std::norm(value);
    if (steepness != nullptr) *steepness = std::sqrt(squares);
    return twice / 2;
  }
};

/// Pins anywhere on a mesh, which a smooth field of about `amplitude` pixels moves.
std::vector<Pin> scattered(const ArapMeshes& meshes, Index count, double amplitude, unsigned seed) {
  const std::vector<float> random = test::noise(3 * count, seed, 0, 1);
  std::vector<Pin> pins(count);
  for (Index k = 0; k < count; ++k) {
    const double x = random[3 * k];
    const double y = random[3 * k + 1];
    const Point source{x * (meshes.columns - 1) * meshes.spacing, y * (meshes.rows - 1) * meshes.spacing};
    pins[k] = {source,
               {source.x + amplitude * std::sin(4 * x + 3 * y + seed),
                source.y + amplitude * std::cos(5 * x * y + seed)},
               0.2 + 0.8 * random[3 * k + 2]};
  }
  return pins;
}

std::vector<std::uint8_t> mask_of(Index rows, Index columns, const std::function<bool(Index, Index)>& has) {
  std::vector<std::uint8_t> mask(rows * columns);
  for (Index i = 0; i < rows * columns; ++i) mask[i] = has(i % columns, i / columns) ? 1 : 0;
  return mask;
}

TEST_P(Arap, SolvesEachMeshOfABatchWithItsOwnPins) {
  const ArapOptions options{.fit_weight = 1, .rigidity_weight = 0.05};
  for (const Shape shape : {Shape{12, 7, 9}, {3, 33, 20}, {3, 2, 2}, {3, 1, 40}}) {
    ArapMeshes meshes{shape.y, shape.x, 16};
    for (unsigned k = 0; k < shape.z; ++k)
      meshes.pins.push_back(scattered(meshes, k * shape.frame_size(), 1.5, k));
    const ArapResult result = solve_arap(device, meshes, options);
    EXPECT_EQ(result.stop_reason, StopReason::converged);
    EXPECT_LT(result.iterations, 40);
    EXPECT_EQ(complex_of(result.position(0, shape.y - 1, 1)), Complex(16, 16.0 * (shape.y - 1)));
    EXPECT_EQ(result.energies[0], 0);
    for (Index mesh = 1; mesh < shape.z; ++mesh) {
      double steepness = 0;
      const double energy = Definition{meshes, options, mesh}.energy(result, &steepness);
      EXPECT_NEAR(result.energies[mesh], energy, 1e-4 * energy);
      EXPECT_LT(steepness, 2e-3 * std::sqrt(energy)) << to_string(shape) << ", mesh " << mesh;
    }
  }
}

TEST_P(Arap, FollowsARigidMotionOfAnyAngleFromARestShape) {
  const std::vector<std::uint8_t> mask =
      mask_of(21, 30, [](Index x, Index y) { return x > 2 && (y > 12 || x < 9); });
  std::vector<float> rest;
  for (int i = 0; i < 21 * 30; ++i) {
    const auto [y, x] = std::div(i, 30);
    rest.insert(rest.end(), {1.5F * x + 0.02F * y * y, 0.7F * y});
  }
  ArapMeshes meshes{21, 30, 1, {{}}, mask, rest};
  const Definition truth{meshes};
  const auto moved = [&](Index i) { return std::polar(1.0, 3.0) * truth.rest(i) + Complex(-40, -7.25); };
  meshes.pins[0] = {{{4, 1}, point_of(moved(34))}, {{27.5, 20}, point_of((moved(627) + moved(628)) / 2.0)}};
  const ArapResult result = solve_arap(device, meshes);
  EXPECT_EQ(result.stop_reason, StopReason::converged);
  for (Index i = 0; i < truth.size(); ++i) {
    ASSERT_LT(std::abs(complex_of(result.position(0, 0, i)) - (mask[i] != 0 ? moved(i) : truth.rest(i))),
              1e-3);
    ASSERT_NEAR(result.angles[i], mask[i] != 0 ? 3 : 0, 1e-3);
  }
}

TEST_P(Arap, SharesAStretchByThePinsWeights) {
  // Ten edges of stiffness 2 w_reg lie in series with the two pins.
  const ArapMeshes meshes{1, 11, 1, {{{{0, 0}, {-2, 0}, 1}, {{10, 0}, {14, 0}, 3}}}};
  const double compliance = 1 + 1.0 / 3 + 10 / 2.0;
  for (const ArapMethod method : {ArapMethod::lbfgs, ArapMethod::gauss_newton}) {
    const ArapResult result = solve_arap(device, meshes, {1, 1, method});
    EXPECT_NEAR(result.energies[0], 6 * 6 / compliance / 2, 1e-5);
    EXPECT_NEAR(result.position(0, 0, 0).x, -2 + 6 / compliance, 1e-3);
  }
}

TEST_P(Arap, LeavesPiecesWithFewPinsUndeformed) {
  // Three strips, and a node that touches one only by a corner.
  const std::vector<std::uint8_t> mask =
      mask_of(12, 26, [](Index x, Index y) { return y < 11 ? x % 9 != 8 : x == 8; });
  const std::vector<Pin> pins{
      {{16.4, 3.5}, {-3.6, 4}}, {{2, 2}, {9, 9}, 0}, {{19, 1}, {21, 0}}, {{24, 9}, {30, 14}}};
  for (const ArapMethod method : {ArapMethod::lbfgs, ArapMethod::gauss_newton}) {
    const ArapResult result =
        solve_arap(device, {12, 26, 1, {pins}, mask}, {.method = method, .iterations = 5});
    EXPECT_EQ(complex_of(result.position(0, 10, 7)), Complex(7, 10));
    EXPECT_EQ(complex_of(result.position(0, 11, 8)), Complex(8, 11));
    EXPECT_EQ(complex_of(result.position(0, 10, 9)), Complex(-11, 10.5));
    EXPECT_LT(std::abs(complex_of(result.position(0, 9, 24)) - Complex(30, 14)), 0.01);
  }
}

TEST_P(Arap, ConvergesQuicklyWithStiffPinsBetweenNodes) {
  for (const Index count : {6, 60}) {
    ArapMeshes meshes{24, 31, 4};
    meshes.pins = {scattered(meshes, count, 12, 5)};
    const ArapResult result = solve_arap(device, meshes);
    EXPECT_LT(result.iterations, 80);
    const ArapResult further = solve_arap(device, {24, 31, 4, meshes.pins, {}, {}, result.positions},
                                          {.iterations = 1, .cg_iterations = 150});
    const double energy = Definition{meshes}.energy(result);
    EXPECT_NEAR(result.energies[0], energy, 1e-4 * energy);
    EXPECT_NEAR(further.energies[0], energy, 1e-4 * energy);
  }
}

TEST_P(Arap, ReachesOneMinimumByBothMethodsAndRepeats) {
  ArapMeshes meshes{8, 11};
  meshes.pins = {scattered(meshes, 5, 2, 1)};
  const ArapOptions soft{1, 0.05};
  const ArapResult fast = solve_arap(device, meshes, soft);
  const ArapResult classic = solve_arap(device, meshes, {1, 0.05, ArapMethod::gauss_newton, {}, 30});
  EXPECT_EQ(classic.stop_reason, StopReason::converged);
  EXPECT_NEAR(classic.energies[0], fast.energies[0], 1e-4 * fast.energies[0]);
  EXPECT_NEAR(classic.energies[0], (Definition{meshes, soft}.energy(classic)), 1e-4 * fast.energies[0]);
  EXPECT_EQ(solve_arap(device, meshes, soft).positions, fast.positions);

  meshes.start = fast.positions;
  EXPECT_LE(solve_arap(device, meshes, soft).iterations, 3);
}

TEST_P(Arap, NeverEndsAboveAnEarlierIterate) {
  const ArapMeshes meshes{9, 40, 1, {{{{0, 4}, {10, 4}}, {{20, 4}, {20, 9}}, {{39, 4}, {25, 3}}}}};
  double before = INFINITY;
  for (Index iterations = 1; iterations < 12; ++iterations) {
    const ArapResult result = solve_arap(device, meshes, {.iterations = iterations});
    EXPECT_EQ(result.stop_reason, StopReason::iteration_limit);
    EXPECT_EQ(result.iterations, iterations);
    const double energy = Definition{meshes}.energy(result);
    EXPECT_LE(energy, before * (1 + 1e-5));
    before = energy;
  }
}

TEST_P(Arap, GivesTheCatsKnownEnergies) {
  REQUIRE_DATA();
  const Image picture = to_grey(read_image(test::data_folder() / "warp/cat512_mask.png"));
  const auto energy = [&](Index step, const ArapOptions& options) {
    const Index side = 512 / step;
    const std::vector<std::uint8_t> mask =
        mask_of(side, side, [&](Index x, Index y) { return picture.samples[(y * 512 + x) * step] == 0; });
    std::ifstream file(test::data_folder() / "warp/cat512.constraints");
    std::vector<Pin> pins(*std::istream_iterator<int>(file));
    for (Pin& pin : pins) {
      for (double* value : {&pin.source.x, &pin.source.y, &pin.target.x, &pin.target.y}) {
        file >> *value;
        *value = std::floor(*value / step);
      }
    }
    return solve_arap(device, {side, side, 1, {pins}, mask}, options).energies[0];
  };
  EXPECT_NEAR(energy(1, {.iterations = 1, .cg_iterations = 1}), 1774.3405, 0.01);
  EXPECT_NEAR(energy(1, {}), 36.64584, 1e-4 * 36.64584);
  EXPECT_NEAR(energy(8, {}), 0.674721, 1e-4 * 0.674721);
}

TEST(ArapBatches, GiveWhatEachMeshGivesAlone) {
  // One thread takes these two at a time, and cuts each pair to its own box.
  const Device cpu = Device::cpu(1);
  const auto mask_for = [](Index k) {
    return mask_of(100, 130, [k](Index x, Index y) { return x >= 9 * k && y < 100 - 7 * k; });
  };
  ArapMeshes meshes{100, 130};
  std::vector<std::uint8_t> masks;
  for (Index k = 0; k < 3; ++k) {
    std::ranges::copy(mask_for(k), std::back_inserter(masks));
    meshes.pins.push_back(
        {{{9.0 * k - 0.25, 0.5}, {-5, 3}}, {{70, 80}, {60, 70.0 + k}}, {{129, 0}, {140, 20}}});
  }
  meshes.mask = masks;
  const ArapResult all = solve_arap(cpu, meshes);
  for (Index k = 0; k < 3; ++k) {
    const ArapResult one = solve_arap(cpu, {100, 130, 1, {meshes.pins[k]}, mask_for(k)});
    EXPECT_NEAR(all.energies[k], one.energies[0], 1e-4 * one.energies[0]);
    EXPECT_LT(test::relative_error(std::span(all.positions).subspan(26'000 * k, 26'000), one.positions),
              1e-3);
  }
}

TEST(ArapMonitor, StopsOrCancels) {
  struct Impatient : Monitor {
    void iteration(Index number, double /*residual*/) override { seen = number; }
    bool satisfied() override { return seen == 2; }
    bool cancelled() override { return cancels && seen == 1; }
    Index seen = 0;
    bool cancels = false;
  };
  ArapMeshes meshes{20, 20};
  meshes.pins = {scattered(meshes, 5, 6, 2)};
  for (const ArapMethod method : {ArapMethod::lbfgs, ArapMethod::gauss_newton}) {
    Impatient monitor;
    EXPECT_EQ(solve_arap(Device::cpu(), meshes, {.method = method}, monitor).stop_reason,
              StopReason::stopped);
    monitor.cancels = true;
    EXPECT_THROW(solve_arap(Device::cpu(), meshes, {.method = method}, monitor), Cancelled);
  }
}

TEST(ArapInput, IsRefusedWithThePlace) {
  const Device cpu = Device::cpu();
  const std::vector<std::uint8_t> mask = mask_of(4, 6, [](Index x, Index /*y*/) { return x < 3; });
  const auto with_pin = [&](const Pin& pin) { solve_arap(cpu, {4, 6, 1, {{}, {{}, pin}}, mask}); };
  EXPECT_ERROR(with_pin({{1, 3.6}}), InputError, "pin 1 of mesh 1: its source (1, 3.6) is outside the image");
  EXPECT_ERROR(with_pin({{NAN, 0}}), InputError, "outside the image");
  EXPECT_ERROR(with_pin({{2.6, 1}}), InputError, "its source (2.6, 1) is outside the mask");
  EXPECT_ERROR(with_pin({{1, 1}, {INFINITY, 0}}), InputError, "its target (inf, 0)");
  EXPECT_ERROR(with_pin({{1, 1}, {}, -1}), InputError, "its weight");
  std::vector<float> points(48);
  points[15] = NAN;
  EXPECT_ERROR(solve_arap(cpu, {4, 6, 1, {{}}, mask, points}), InputError, "in row 1, column 1");
  EXPECT_ERROR(solve_arap(cpu, {4, 5, 1, {{}}, mask}), InputError, "the mask has 24 values, but 20");
  EXPECT_ERROR(solve_arap(cpu, {100'000, 100'000, 1, {{}}}), InputError, "a mesh has 1 to");
  EXPECT_ERROR(solve_arap(cpu, {4, 6, 1, {{}}}, {.method = ArapMethod::lbfgs, .cg_iterations = 3}),
               InputError, "gauss-newton");
}

}  // namespace
}  // namespace tomolith
