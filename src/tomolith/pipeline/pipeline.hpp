#pragma once

#include <filesystem>

#include "tomolith/pipeline/description.hpp"
#include "tomolith/pipeline/graph.hpp"
#include "tomolith/pipeline/stage.hpp"

namespace tomolith {

/// A graph of tasks that has been checked as a whole, and can be run once.
class Pipeline {
 public:
  /// Throws, with the place, for the first task, property or input that is wrong. Names are checked before
  /// any task opens a file.
  Pipeline(const Description& description, const Catalogue& catalogue);

  /// `budget(device)` bounds the memory on each. With several devices, the steps are shared among them and
  /// the other tasks run on the CPU. Outputs appear only if all tasks succeed.
  std::vector<Timing> run(const std::vector<Device>& devices,
                          const std::function<Index(const Device&)>& budget,
                          Monitor& monitor = Monitor::silent());

 private:
  struct Node {
    std::string name;
    Stage stage;
    std::vector<std::size_t> inputs;
    Index consumers = 0;
  };

  class Builder;
  Index choose_batch(const Device& device, Index budget, Index workers) const;

  std::vector<Node> nodes_;
};

/// Sets the node's properties. Throws, with its place, for one that is unknown or out of range.
void set_properties(const Description::Node& node, const Options& options);

/// Writes the tasks' spans of work in Chrome's trace format.
void write_trace(const std::filesystem::path& path, const std::vector<Timing>& timings, bool overwrite);

}  // namespace tomolith
