#pragma once

#include <atomic>
#include <cstring>

#include "support/scenes.hpp"
#include "tomolith/core/monitor.hpp"
#include "tomolith/solve/summary.hpp"
#include "tomolith/tomo/projector.hpp"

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

/// What every solver owes, here on 37 slices from zero: the same volume in slabs of any height, and the same
/// bytes after a break. `solve` should take a few iterations, but over 3.
inline void expect_spilling_and_resuming(const Device& device, const Solver& solve) {
  const Detector detector{37, 25};
  const Projector a(device, Geometry::parallel(even_angles(20, pi), detector), Precision::exact);
  const Array<float> data =
      to_device(device, integrals(inserts(11), even_angles(20, pi), detector), a.range());
  const auto run = [&](const std::shared_ptr<const Spill>& spill, Monitor& monitor) {
    const Vector<float> b(device, a.range(), spill);
    b.write(0, 0, data);
    const Vector<float> x = filled(b.like(a.domain()), 0);
    const Summary summary = solve(a, b, x, monitor);
    const Array<float> result(device, a.domain());
    x.read(0, 0, result);
    return std::pair(to_host(result), summary.residuals);
  };
  const auto whole = run(nullptr, Monitor::silent());
  for (const Index slices : {1, 5, 16}) {
    const auto spill = std::make_shared<Spill>(slices * 8 * (25 * 25 + 20 * 25), make_host_store);
    EXPECT_LT(relative_error(run(spill, Monitor::silent()).first, whole.first), 5e-5) << slices;
  }
  Breaks breaks;
  EXPECT_THROW(run(nullptr, breaks), Cancelled);
  EXPECT_TRUE(run(nullptr, breaks) == whole);
}

}  // namespace tomolith::test
