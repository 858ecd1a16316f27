#pragma once

#include <fmt/format.h>

#include "support/solvers.hpp"
#include "tomolith/tomo/fbp.hpp"

namespace tomolith::test {

/// Noisy views of the inserts, too few for FBP.
struct SparseScan {
  Index columns = 129;
  Index views = 24;
  double photons = 5000;
  Index rows = 5;

  double radius() const { return columns * 55.0 / 129; }
  Geometry geometry() const { return Geometry::parallel(even_angles(views, pi), {rows, columns}); }

  Array<float> data(const Device& device) const {
    std::mt19937 random(1);
    std::vector<float> values = integrals(inserts(radius()), even_angles(views, pi), {rows, columns});
    for (float& value : values) {
      const int counts = std::poisson_distribution(photons * std::exp(-value))(random);
      value = static_cast<float>(std::log(photons / std::max(counts, 1)));
    }
    return to_device(device, values, geometry().projection_shape());
  }

  double error(const View<const float>& volume) const {
    const Grid grid = geometry().volume();
    return relative_error(within(to_host(volume), grid, columns / 2.0),
                          within(voxels(inserts(radius()), grid), grid, columns / 2.0));
  }

  /// The error of `solve` from zero, over that of FBP. Both go into the test's report.
  double error_over_fbp(const Device& device, const Solver& solve) const {
    const Projector a(device, geometry());
    const Array<float> b = data(device);
    const Vector<float> x = filled(device, a.domain(), 0);
    const Summary summary = solve(a, b, x, Monitor::silent());
    const double plain = error(fbp(b, geometry()));
    ::testing::Test::RecordProperty(fmt::format("columns_{}_views_{}_photons_{}", columns, views, photons),
                                    fmt::format("FBP {:.3f}, solver {:.3f} in {} iterations", plain,
                                                error(x.block()), summary.residuals.size()));
    return error(x.block()) / plain;
  }
};

/// Scans that no default was chosen on.
inline const std::vector<SparseScan> other_sparse_scans{{65, 12, 5000},       {97, 40, 1000, 1},
                                                        {129, 16, 100'000},   {193, 60, 500},
                                                        {257, 36, 20'000, 3}, {513, 90, 5000, 1}};

/// Expects the same volume from one scene in nanometres and in kilometres.
inline void expect_no_unit(const Device& device, const Solver& solve) {
  const auto run = [&](double unit) {
    const Detector detector{3, 33, unit};
    const Projector a(device, Geometry::parallel(even_angles(20, pi), detector), Precision::exact);
    const Vector<float> x = filled(device, a.domain(), 0);
    solve(a, to_device(device, integrals(inserts(13 * unit), even_angles(20, pi), detector), a.range()), x,
          Monitor::silent());
    combine(x, unit, x, 0, x);
    return to_host(x.block());
  };
  EXPECT_LT(relative_error(run(1e-6), run(1e6)), 5e-4);
}

/// Expects zeros from data of zeros, and a finite fit where most voxels meet no ray.
inline void expect_degenerate_scans_to_end(const Device& device, const Solver& solve) {
  const Projector a(
      device, Geometry::parallel(std::vector{0.0, 0.1}, {1, 5}).with_volume(Grid::centered({1, 21, 21})));
  const Vector<float> x = filled(device, a.domain(), 0);
  const Summary blank = solve(a, filled(device, a.range(), 0), x, Monitor::silent());
  EXPECT_EQ(blank.stop_reason, StopReason::converged);
  EXPECT_THAT(blank.residuals, ::testing::ElementsAre(0));
  EXPECT_EQ(norm(x), 0);

  const Summary narrow = solve(a, filled(device, a.range(), 1), x, Monitor::silent());
  EXPECT_NE(narrow.stop_reason, StopReason::diverged);
  EXPECT_EQ(count_not_finite(x), 0);
  EXPECT_LT(narrow.residuals.back(), 0.2);
}

}  // namespace tomolith::test
