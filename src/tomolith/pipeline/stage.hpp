#pragma once

// What a kind of task offers the scheduler.

#include <span>

#include "tomolith/core/options.hpp"
#include "tomolith/io/stack.hpp"
#include "tomolith/pipeline/task.hpp"

namespace tomolith {

/// All that is known of a stream before it runs. Its items are float32, and travel in batches: a slab holds
/// the frames of several, one after another.
struct Items {
  Shape shape;  ///< Of one. An image has one frame.
  Index count = 0;
  bool is_complex = false;  ///< The two parts of a number lie side by side, and both count in `shape.x`.
  Metadata metadata;        ///< Of all frames as one stack.
  WriterOptions numbering;

  Shape batch(Index items) const { return {items * shape.z, shape.y, shape.x}; }
  Index bytes() const { return shape.size() * Index{sizeof(float)}; }
};

using Batches = std::span<const View<const float>>;

/// Makes a batch from as many items of each input, whatever came before.
using Step = std::function<void(Batches in, const View<float>& out)>;

/// A task whose properties and inputs are settled. It has either `step` or `task`.
struct Stage {
  Items out;
  /// Makes the step for one device. Steps in a row run as one, on all devices at once.
  std::function<Step(const Device&)> step;
  /// For a source, a sink, or a task that regroups its one input. All slabs but a stream's last hold `batch`
  /// items.
  std::function<void(Ports&, Index batch)> task;
  /// Once the whole graph has succeeded.
  std::function<void()> commit;
  /// The batch that it is fastest with, if that is more than the usual.
  std::function<Index(const Device&)> best_batch;
  /// Its results are awaited, so items must not wait for a batch to fill.
  bool is_urgent = false;
  /// The device memory that it needs besides its batches.
  std::function<Index(const Device&, Index batch)> memory;
};

/// A task with its properties at their defaults. `prepare` keeps their fields alive.
struct Plugin {
  Options options;
  /// Throws if the properties do not fit the inputs.
  std::function<Stage(std::span<const Items>)> prepare;
};

struct TaskType {
  std::vector<std::string> names;  ///< Its own, and then aliases.
  std::string purpose;
  Index inputs = 1;
  bool has_output = true;
  std::function<Plugin()> make;
};

using Catalogue = std::vector<TaskType>;

struct NoProperties {
  void declare(Options& /*options*/) {}
};

/// `prepare(fields, inputs)` returns the stage.
template <class Fields = NoProperties, class Prepare>
TaskType task_type(TaskType type, const Prepare& prepare) {
  type.make = [prepare] {
    const auto fields = std::make_shared<Fields>();
    return Plugin{Options(fields.get()),
                  [fields, prepare](std::span<const Items> in) -> Stage { return prepare(*fields, in); }};
  };
  return type;
}

/// The same by `fields.prepare(inputs)`.
template <class Fields>
TaskType task_type(TaskType type) {
  return task_type<Fields>(
      std::move(type), [](const Fields& fields, std::span<const Items> in) { return fields.prepare(in); });
}

/// A stage whose step is the same on every device.
inline Stage stage_of(Items out, Step step) {
  return {std::move(out), [step = std::move(step)](const Device&) { return step; }};
}

/// Deals frames, which come in runs of any length, into a stream's batches.
class Batcher {
 public:
  Batcher(Ports& ports, const Items& items, Index batch)
      : ports_(ports), full_(items.batch(batch)), left_(items.count * items.shape.z) {}

  /// `write(first, part)` fills a part of a batch with frames from `first` of these `count`.
  void put(Index count, const std::function<void(Index, const View<float>&)>& write);
  void put(const View<const float>& frames);

 private:
  Ports& ports_;
  Shape full_;
  Index left_;
  Index filled_ = 0;
  std::optional<Slab> slab_;
};

}  // namespace tomolith
