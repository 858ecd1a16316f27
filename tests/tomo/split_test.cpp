#include "tomolith/tomo/split.hpp"

#include "tomo/poses.hpp"
#include "tomolith/core/ranks.hpp"
#include "tomolith/solve/sart.hpp"
#include "tomolith/solve/tv.hpp"

namespace tomolith {
namespace {

using namespace test;

DEVICE_SUITE(Split);

struct Way {
  Index ranks = 1;
  Index slices = 0;  ///< Of a slab. 0 keeps the vectors on the device.
};

using Job = std::function<Vector<float>(const Operator&, const Vector<float>& x, const Vector<float>& b)>;

/// What `job` makes of a random volume and random data.
std::vector<float> result_of(const Device& device, const Geometry& geometry, Way way, const Job& job) {
  std::vector<float> result;
  Ranks::run_on_threads(way.ranks, [&](Ranks& ranks) {
    const Device queue = device.sibling(ranks.rank());
    const Index bytes = 4 * geometry.volume().shape.frame_size() * (way.slices > 0 ? way.slices : 100);
    const auto spill = way.slices > 0 ? std::make_shared<Spill>(8 * bytes, make_host_store) : nullptr;
    const SplitProjector a(std::make_shared<Projector>(queue, geometry, Precision::exact),
                           {spill, &ranks, 12 * bytes, ranks.rank() + 1});
    const auto random = [&](const Vector<float>& vector) {
      vector.write(0, 0, to_device(queue, noise(vector.shape().size(), 1, 0, 1), vector.shape()));
      return vector;
    };
    const Vector<float> made = job(a, random(a.new_volume()), random(a.new_data()));
    const Array<float> whole(queue, ranks.is_first() ? made.shape() : Shape{});
    made.read(0, 0, whole);
    if (ranks.is_first()) result = to_host(whole);
  });
  return result;
}

void expect_unchanged(const Device& device, const NamedScan& scan, const std::vector<Way>& ways,
                      const Job& job) {
  const std::vector<float> whole = result_of(device, scan.geometry, {}, job);
  for (const Way way : ways) {
    EXPECT_LT(relative_error(result_of(device, scan.geometry, way, job), whole), 5e-5)
        << scan.name << ", " << way.ranks << " ranks, slabs of " << way.slices;
  }
}

TEST_P(Split, ProductsAreThoseOfTheWholeInEveryGeometry) {
  const std::vector<Way> ways{{1, 4}, {3, 0}, {2, 3}};
  for (const NamedScan& scan : scans_of_each_kind(Grid::centered({13, 15, 17}), 7, 19, 23)) {
    expect_unchanged(device, scan, ways, [](const auto& a, const auto& x, const auto& b) {
      a.apply(x, b);
      return b;
    });
    expect_unchanged(device, scan, ways, [](const auto& a, const auto& x, const auto& b) {
      a.adjoint(b, x);
      return x;
    });
  }
}

TEST_P(Split, SolversGiveTheUnsplitResult) {
  const NamedScan cone = scans_of_each_kind(Grid::centered({9, 15, 17}), 12, 11, 23).front();
  // Two of its three ranks hold nothing.
  const NamedScan fan{"fan", Geometry::cone(even_angles(12, 2 * pi), {1, 23, 2}, 60, 120)};
  for (const NamedScan& scan : {cone, fan}) {
    expect_unchanged(device, scan, {{1, 2}, {3, 0}}, [](const auto& a, const auto& x, const auto& b) {
      sart(a, b, x, {.iterations = 2, .subsets = 3});
      return x;
    });
    expect_unchanged(device, scan, {{1, 2}, {3, 0}}, [](const auto& a, const auto& x, const auto& b) {
      tv(a, b, x, {.iterations = 3, .steps = 2});
      return x;
    });
  }
}

}  // namespace
}  // namespace tomolith
