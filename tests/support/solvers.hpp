#pragma once

#include <atomic>
#include <cstring>

#include "support/scenes.hpp"
#include "tomolith/core/monitor.hpp"
#include "tomolith/core/ranks.hpp"
#include "tomolith/solve/summary.hpp"
#include "tomolith/tomo/split.hpp"

namespace tomolith::test {

/// Saves after every iteration, and cancels after the third.
class Breaks final : public Monitor, Checkpoint {
 public:
  void iteration(Index number, double /*residual*/) override { stop_ = number == 3; }
  bool cancelled() override { return stop_.exchange(false); }
  Checkpoint* checkpoint() override { return this; }

 private:
  bool can_resume() override { return !saved_.empty(); }
  void read(void* bytes, Index count) override {
    std::memcpy(bytes, &saved_.at((position_ += count) - count), count);
  }
  bool is_due() override { return true; }
  void write(const void* bytes, Index count) override {
    next_.append(static_cast<const char*>(bytes), count);
  }
  void commit() override { saved_ = std::exchange(next_, {}); }

  std::string saved_;
  std::string next_;
  Index position_ = 0;
  std::atomic<bool> stop_ = false;
};

using Solver =
    std::function<Summary(const Operator&, const Vector<const float>&, const Vector<float>&, Monitor&)>;

/// What every solver owes, here on 37 slices from zero: the same volume in slabs of any height and on several
/// ranks, and the same bytes after a break. `solve` should take a few iterations, but over 3.
inline void expect_spilling_and_resuming(const Device& device, const Solver& solve) {
  const Detector detector{37, 25};
  const Geometry geometry = Geometry::parallel(even_angles(20, pi), detector);
  const std::vector<float> data = integrals(inserts(11), even_angles(20, pi), detector);
  const auto run = [&](Index slices, Index rank_count, Monitor& monitor) {
    std::pair<std::vector<float>, std::vector<double>> result;
    Ranks::run_on_threads(rank_count, [&](Ranks& ranks) {
      const Device queue = device.sibling(ranks.rank());
      const Index bytes = slices * 4 * 25 * 25;
      const SplitProjector a(
          std::make_shared<Projector>(queue, geometry, Precision::exact),
          {slices > 0 ? std::make_shared<Spill>(8 * bytes, make_host_store) : nullptr, &ranks, 12 * bytes});
      const Vector<float> b = a.new_data();
      b.write(0, 0, to_device(queue, data, a.range()));
      const Vector<float> x = filled(a.new_volume(), 0);
      const Summary summary = solve(a, b, x, monitor);
      const Array<float> volume(queue, a.domain());
      x.read(0, 0, volume);
      if (ranks.is_first()) result = {to_host(volume), summary.residuals};
    });
    return result;
  };
  const auto whole = run(0, 1, Monitor::silent());
  for (const auto& [slices, ranks] : {std::pair{1, 1}, {16, 1}, {0, 3}, {5, 2}}) {
    EXPECT_LT(relative_error(run(slices, ranks, Monitor::silent()).first, whole.first), 5e-5)
        << slices << " slices, " << ranks << " ranks";
  }
  Breaks breaks;
  EXPECT_THROW(run(0, 1, breaks), Cancelled);
  EXPECT_TRUE(run(0, 1, breaks) == whole);
}

}  // namespace tomolith::test
