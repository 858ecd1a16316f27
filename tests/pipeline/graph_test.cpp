#include "tomolith/pipeline/graph.hpp"

#include <atomic>
#include <latch>
#include <set>

#include "support/devices.hpp"
#include "tomolith/compute/elementwise.hpp"

namespace tomolith {
namespace {

DEVICE_SUITE(Graphs);

Task count_to(int end) {
  return [end](Ports& ports) {
    for (int number = 0; number < end; ++number) {
      Slab slab(ports.device(), {1, 1, 1000});
      fill(slab.floats(), static_cast<float>(number));
      ports.push(std::move(slab));
    }
  };
}

float number_in(const Slab* slab, const Ports& ports) {
  return to_host(slab->floats().on(ports.device())).back();
}

TEST_P(Graphs, EveryConsumerGetsEveryItemInOrderFromTwoBuffers) {
  Graph graph;
  const Graph::Node first = graph.add("count", count_to(200));
  const Graph::Node second = graph.add("count", count_to(200));
  std::vector<float> sums;
  std::set<void*> buffers;
  graph.add("add",
            [&](Ports& ports) {
              while (const Slab* slab = ports.pull(0)) {
                buffers.insert(slab->bytes.address().memory);
                sums.push_back(number_in(slab, ports) + number_in(ports.pull(1), ports));
              }
            },
            {first, second});
  float third = 0;
  graph.add("leave early",
            [&](Ports& ports) {
              for (int i = 0; i < 3; ++i) third = number_in(ports.pull(), ports);
            },
            {second});

  const std::vector<Timing> timings = graph.run(device);
  ASSERT_EQ(sums.size(), 200U);
  for (int i = 0; i < 200; ++i) ASSERT_EQ(sums[i], 2 * i);
  EXPECT_EQ(third, 2);
  EXPECT_LE(std::ssize(buffers), Graph::items_in_flight);
  EXPECT_EQ(timings.size(), 3U);
}

TEST_P(Graphs, TasksOverlap) {
  // Each side waits for the other, so this ends only if the source works while the sink holds an item.
  std::latch both(2);
  Graph graph;
  const Graph::Node source = graph.add("source", [&](Ports& ports) {
    count_to(1)(ports);
    both.arrive_and_wait();
  });
  graph.add("sink",
            [&](Ports& ports) {
              EXPECT_NE(ports.pull(), nullptr);
              both.arrive_and_wait();
              EXPECT_EQ(ports.pull(), nullptr);
            },
            {source});
  graph.run(device);
}

TEST_P(Graphs, TheFirstErrorStopsEveryTask) {
  for (int run = 0; run < 20; ++run) {
    Graph graph;
    const Graph::Node failing = graph.add("fail",
                                          [&](Ports& ports) {
                                            for (int i = 0; i < run; ++i) ports.pull();
                                            throw FileError("disk full");
                                          },
                                          {graph.add("count", count_to(1 << 30))});
    graph.add("wait", [](Ports& ports) { ports.pull(); }, {failing});
    EXPECT_ERROR(graph.run(device), FileError, "disk full");
  }
}

TEST_P(Graphs, AMonitorCancels) {
  struct Soon : Monitor {
    std::atomic<int> asked = 0;
    bool cancelled() override { return ++asked > 50; }
  } soon;
  Graph graph;
  graph.add("count", count_to(1 << 30));
  EXPECT_THROW(graph.run(device, soon), Cancelled);
  EXPECT_ERROR(graph.add("orphan", count_to(1), {7}), InputError, "'orphan'");
}

}  // namespace
}  // namespace tomolith
