#include "tomolith/pipeline/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "tomolith/core/error.hpp"
#include "tomolith/core/nearest.hpp"
#include "tomolith/pipeline/chain.hpp"

namespace tomolith {
namespace {

/// A batch of the largest items fills about this many bytes: a CPU's cache, or enough to hide a GPU's
/// launches.
constexpr Index cpu_batch_bytes = Index{2} << 20;
constexpr Index gpu_batch_bytes = Index{64} << 20;
constexpr Index largest_batch = 16384;
constexpr double most_values = 1e15;

/// Runs `work`, and says in its errors which task they are about.
template <class Work>
auto about(const Description::Node& node, Work work) {
  const auto located = [&](const Error& error) {
    return fmt::format("{} {}: {}", node.task, node.place, error.what());
  };
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError(located(error));
  } catch (const FileError& error) {
    throw FileError(located(error));
  }
}

const TaskType& type_of(const Description::Node& node, const Catalogue& catalogue) {
  std::vector<std::string> names;
  for (const TaskType& type : catalogue) {
    if (std::ranges::count(type.names, node.task) > 0) return type;
    names.insert(names.end(), type.names.begin(), type.names.end());
  }
  throw InputError(fmt::format("there is no such task (the nearest is {}); see `tomolith tasks`",
                               Nearest(node.task, names).name));
}

void configure(const Description::Node& node, const Options& options) {
  std::vector<std::string> names;
  for (const Option& option : options.all()) {
    names.push_back(option.name);
    names.insert(names.end(), option.aliases.begin(), option.aliases.end());
  }
  for (auto [name, text] : node.properties) {
    std::ranges::replace(name, '_', '-');
    if (std::ranges::count(names, name) == 0) {
      throw InputError(
          fmt::format("there is no property '{}' ({})", name,
                      names.empty() ? "it has none" : "the nearest is " + Nearest(name, names).name));
    }
    options.set(name, text);
  }
}

Plugin configured(const Description::Node& node, const TaskType& type) {
  Plugin plugin = type.make();
  configure(node, plugin.options);
  return plugin;
}

void check_names(const Description& description, const Catalogue& catalogue) {
  const auto& nodes = description.nodes();
  std::vector<bool> is_used(nodes.size());
  for (const Description::Node& node : nodes) {
    about(node, [&] {
      const TaskType& type = type_of(node, catalogue);
      configured(node, type);
      if (std::ssize(node.inputs) != type.inputs)
        throw InputError(fmt::format("it takes {} input{}, but has {}", type.inputs,
                                     type.inputs == 1 ? "" : "s", node.inputs.size()));
      for (const Index input : node.inputs) {
        if (!type_of(nodes[input], catalogue).has_output)
          throw InputError(fmt::format("its input {} has no output", nodes[input].task));
        is_used[input] = true;
      }
    });
  }
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    if (!is_used[k] && type_of(nodes[k], catalogue).has_output)
      throw InputError(fmt::format("{} {}: its output goes nowhere; end with write or null", nodes[k].task,
                                   nodes[k].place));
  }
}

}  // namespace

/// No queue stands between tasks, so those that share an input must take it at one pace. A task that regroups
/// its input cannot, and gets a copy of all that is upstream for itself.
class Pipeline::Builder {
 public:
  using Made = std::map<Index, std::size_t>;

  Builder(const Description& description, const Catalogue& catalogue, std::vector<Node>& nodes)
      : description_(description), nodes_(nodes) {
    for (const Description::Node& node : description.nodes()) {
      std::vector<Items> inputs;
      inputs.reserve(node.inputs.size());
      for (const Index input : node.inputs) inputs.push_back(stages_[input].out);
      const TaskType& type = type_of(node, catalogue);
      stages_.push_back(
          about(node, [&] { return prepared(configured(node, type), inputs, type.has_output); }));
      is_sink_.push_back(!type.has_output);
    }
    Made shared;
    for (Index node = 0; node < std::ssize(stages_); ++node) {
      if (is_sink_[node]) make(node, shared);
    }
  }

 private:
  static Stage prepared(const Plugin& plugin, const std::vector<Items>& inputs, bool has_output) {
    Stage stage = plugin.prepare(inputs);
    if (stage.step) stage.out.count = std::ranges::max(inputs, {}, &Items::count).count;
    const auto [z, y, x] = stage.out.shape;
    const double values = static_cast<double>(stage.out.count) * static_cast<double>(z) *
                          static_cast<double>(y) * static_cast<double>(x);
    if (has_output && (std::min({stage.out.count, z, y, x}) < 1 || values > most_values))
      throw InputError(
          fmt::format("it would give {} items of {}", stage.out.count, to_string(stage.out.shape)));
    return stage;
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than there are nodes.
  std::size_t make(Index number, Made& made) {
    if (made.contains(number)) return made[number];
    const Description::Node& node = description_.nodes()[number];
    Made own;
    const bool regroups = !stages_[number].step && !is_sink_[number];
    std::vector<std::size_t> inputs;
    for (const Index input : node.inputs) {
      inputs.push_back(make(input, regroups ? own : made));
      ++nodes_[inputs.back()].consumers;
    }
    if (std::ssize(nodes_) == Description::most_nodes)
      throw InputError(fmt::format("the pipeline has over {} tasks once its shared inputs are copied",
                                   Description::most_nodes));
    nodes_.push_back({node.task, stages_[number], std::move(inputs)});
    return made[number] = nodes_.size() - 1;
  }

  const Description& description_;
  std::vector<Node>& nodes_;
  std::vector<Stage> stages_;
  std::vector<bool> is_sink_;
};

void set_properties(const Description::Node& node, const Options& options) {
  about(node, [&] { configure(node, options); });
}

Pipeline::Pipeline(const Description& description, const Catalogue& catalogue) {
  check_names(description, catalogue);
  Builder(description, catalogue, nodes_);
}

Index Pipeline::choose_batch(const Device& device, Index budget, Index workers) const {
  Index largest = 1;
  Index longest = 1;
  Index wanted = 1;
  for (const auto& [name, stage, inputs, consumers] : nodes_) {
    largest = std::max(largest, stage.out.bytes());
    longest = std::max(longest, stage.out.count);
    if (stage.best_batch) wanted = std::max(wanted, stage.best_batch(device));
  }
  wanted = std::max(wanted, (device.kind() == DeviceKind::cpu ? cpu_batch_bytes : gpu_batch_bytes) / largest);
  if (std::ranges::any_of(nodes_, [](const Node& node) { return node.stage.is_urgent; })) wanted = 1;
  // Several workers need enough batches to share, and each has some waiting.
  wanted = std::min({wanted, largest_batch, divide_up(longest, workers > 1 ? 8 * workers : 1)});
  const double copies = Graph::items_in_flight + 1 + (workers > 1 ? 5.0 * static_cast<double>(workers) : 0);
  for (Index batch = wanted;; batch /= 2) {
    double bytes = 0;
    for (const auto& [name, stage, inputs, consumers] : nodes_)
      bytes += copies * static_cast<double>(batch * stage.out.bytes()) +
               static_cast<double>(stage.memory ? stage.memory(device, batch) : 0);
    if (bytes <= static_cast<double>(budget)) return batch;
    if (batch == 1) {
      throw MemoryError(fmt::format(
          "the pipeline needs {} on {} for one item at a time, but the budget is {}; raise --memory, or make "
          "the items smaller",
          format_bytes(static_cast<Index>(std::min(bytes, 1e18))), device.info().name, format_bytes(budget)));
    }
  }
}

std::vector<Timing> Pipeline::run(const std::vector<Device>& devices,
                                  const std::function<Index(const Device&)>& budget, Monitor& monitor) {
  const Index workers = std::ssize(devices);
  const Device home = workers == 1 ? devices.at(0) : Device::cpu(devices.at(0).threads());
  Index batch = choose_batch(home, budget(home), workers);
  for (const Device& device : devices) batch = std::min(batch, choose_batch(device, budget(device), workers));

  // A step joins the chain of its input if it is alone in using that.
  std::vector<std::vector<std::size_t>> chains(nodes_.size());
  for (std::size_t k = 0; k < nodes_.size(); ++k) {
    const Node& node = nodes_[k];
    const bool joins = node.stage.step && node.inputs.size() == 1 && nodes_[node.inputs[0]].stage.step &&
                       nodes_[node.inputs[0]].consumers == 1;
    if (joins) chains[k] = std::exchange(chains[node.inputs[0]], {});
    chains[k].push_back(k);
  }

  Graph graph;
  std::vector<Graph::Node> added(nodes_.size());
  for (std::size_t k = 0; k < nodes_.size(); ++k) {
    if (chains[k].empty()) continue;
    std::vector<Items> streams;
    std::vector<Graph::Node> inputs;
    for (const std::size_t input : nodes_[chains[k].front()].inputs)
      streams.push_back(nodes_[input].stage.out), inputs.push_back(added[input]);
    std::string name;
    std::vector<const Stage*> stages;
    for (const std::size_t link : chains[k])
      name += (name.empty() ? "" : " ! ") + nodes_[link].name, stages.push_back(&nodes_[link].stage);
    std::vector<Device> queues;
    for (Index d = 0; d < workers && workers > 1 && stages[0]->step; ++d)
      queues.push_back(devices[d].sibling(k));
    const Task whole = [stage = stages[0], batch](Ports& ports) { stage->task(ports, batch); };
    added[k] = graph.add(name, stages[0]->step ? chain_task(streams, stages, batch, queues) : whole, inputs);
  }
  std::vector<Timing> timings = graph.run(home, monitor);
  monitor.check();
  for (const Node& node : nodes_) {
    if (node.stage.commit) node.stage.commit();
  }
  return timings;
}

}  // namespace tomolith
