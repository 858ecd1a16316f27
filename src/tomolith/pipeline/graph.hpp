#pragma once

#include <string>
#include <vector>

#include "tomolith/pipeline/task.hpp"

namespace tomolith {

/// The seconds that a step worked, without those it waited for others.
struct Timing {
  std::string name;
  double seconds = 0;

  struct Span {
    std::size_t thread;
    double start;  ///< Seconds since the graph started.
    double seconds;
  };
  static constexpr std::size_t most_spans = 100'000;
  std::vector<Span> spans;  ///< When it worked. Each task keeps its first `most_spans`.
};

/// Tasks that all run at once. No queue stands between them, so at most two items of each task exist at any
/// time: the one it is making, and the one its consumers are using. That is what bounds the memory.
class Graph {
 public:
  using Node = std::size_t;
  static constexpr Index items_in_flight = 2;

  /// Inputs are earlier nodes, so there are no cycles. Each consumer of a node gets all its items.
  Node add(std::string name, Task task, std::vector<Node> inputs = {});

  /// Stops all tasks at the first error, and throws that. Tasks of one name share a timing.
  std::vector<Timing> run(const Device& device, Monitor& monitor = Monitor::silent()) const;

 private:
  struct Step {
    std::string name;
    Task task;
    std::vector<Node> inputs;
  };

  std::vector<Step> steps_;
};

}  // namespace tomolith
