#pragma once

#include <exception>
#include <functional>

#include "tomolith/compute/array.hpp"
#include "tomolith/core/data_type.hpp"
#include "tomolith/core/monitor.hpp"

namespace tomolith {

/// One item of a stream: samples on a device.
struct Slab {
  Slab(const Device& device, Shape its_shape, DataType its_type = DataType::float32)
      : bytes(device, {its_shape.z, its_shape.y, its_shape.x * size_of(its_type)}),
        shape(its_shape),
        type(its_type) {}

  View<float> floats() const { return bytes.as<float>(); }

  Array<std::byte> bytes;
  Shape shape;
  DataType type;
};

/// A running task's connection to its graph.
class Ports {
 public:
  virtual ~Ports() = default;

  /// The task's own queue.
  virtual const Device& device() const = 0;
  /// Waits for the next item of an input; null at its end. The item lasts until that input's next `pull`.
  virtual const Slab* pull(std::size_t input = 0) = 0;
  /// Waits until every consumer has taken the item.
  virtual void push(Slab slab) = 0;
  /// The graph's monitor, which also asks to stop once another task has failed.
  virtual Monitor& monitor() = 0;
  /// Stops the graph with `error`, for a thread of the task's own that cannot throw it there. One such thread
  /// may pull while another pushes.
  virtual void fail(const std::exception_ptr& error) = 0;
};

/// A step of a stream. It runs once, on a thread of its own, and pulls and pushes until it is done: so it can
/// be a source, a one-to-one step, a reduction or a sink.
using Task = std::function<void(Ports&)>;

}  // namespace tomolith
