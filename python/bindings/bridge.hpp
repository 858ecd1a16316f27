#pragma once

// What all bindings share: options, arrays and monitors.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <thread>

#include "tomolith/compute/array.hpp"
#include "tomolith/core/data_type.hpp"
#include "tomolith/core/monitor.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/pipeline/stage.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith::python {

namespace nb = nanobind;

using Triple = std::tuple<Index, Index, Index>;
inline Shape to_shape(const Triple& sizes) {
  return {std::get<0>(sizes), std::get<1>(sizes), std::get<2>(sizes)};
}
inline Triple to_triple(Shape shape) { return {shape.z, shape.y, shape.x}; }

/// Names and values as the command line has them.
using Keywords = std::map<std::string, std::string>;

template <class Struct>
Struct configured(const Keywords& keywords) {
  Struct fields;
  const Options options(&fields);
  for (const auto& [name, text] : keywords) options.set(name, text);
  return fields;
}

/// Adds `(name, hint, help, default)` for each option to the module's `declarations`, under `key`.
/// The module's `check(key, keywords)` then throws for keywords that are unknown or out of range.
void publish(const nb::module_& module, const char* key, const Options& options,
             void (*check)(const Keywords&));
void check_keywords(const std::string& key, const Keywords& keywords);

template <class Struct>
void publish(const nb::module_& module, const char* key) {
  Struct fields;
  publish(module, key, Options(&fields), [](const Keywords& keywords) { configured<Struct>(keywords); });
}

template <class T>
using Tensor = nb::ndarray<T, nb::c_contig>;

/// The CPU, or `device` if the memory lies there.
Device device_holding(int type, int number, const Device& device);

template <class T>
View<T> view_of(const Tensor<T>& tensor, Shape shape, const Device& device) {
  const Shape flat{1, 1, static_cast<Index>(tensor.size())};
  require_shape("the array", flat, {1, 1, shape.size()});
  return {device_holding(tensor.device_type(), tensor.device_id(), device), tensor.data(), shape};
}

/// From NumPy's name.
DataType type_named(const std::string& name);

/// Throws if the two share memory.
void require_apart(const View<const std::byte>& in, const View<const std::byte>& out);

/// A `cudaStream_t`.
using Stream = std::optional<std::uintptr_t>;

/// Puts `work()` into the order of the caller's stream or, without one, waits for the device.
void in_order(const Device& device, Stream stream, const std::function<void()>& work);

/// Hands a vector to NumPy without a copy.
template <class T>
nb::ndarray<nb::numpy, T> to_numpy(std::vector<T> values) {
  auto* held = new std::vector<T>(std::move(values));
  return {held->data(), {held->size()}, nb::capsule(held, [](void* vector) noexcept {
            delete static_cast<std::vector<T>*>(vector);
          })};
}

/// Decodes text that may hold a file's name or a part of its header.
nb::str to_text(std::string_view bytes);

/// Passes reports on to a Python object, which may be None, and stops the work on Ctrl-C or if that raises.
class Watcher final : public Monitor {
 public:
  explicit Watcher(nb::handle target = Py_None) : target_(target) {}

  /// Runs `work()` without the GIL, and then raises what stopped it.
  template <class Work>
  auto run(Work work) {
    const auto unlocked = [&] {
      const nb::gil_scoped_release released;
      const Interruptible scope(*this);
      return work();
    };
    try {
      if constexpr (std::is_void_v<decltype(work())>) {
        unlocked();
        raise_pending();
      } else {
        auto result = unlocked();
        raise_pending();
        return result;
      }
    } catch (...) {
      raise_pending();
      throw;
    }
  }

  void progress(double fraction) override;
  void iteration(Index number, double residual) override;
  void note(std::string_view text) override;
  void warn(std::string_view text) override;
  bool cancelled() override;
  bool satisfied() override { return satisfied_; }

 private:
  void call(const std::function<void()>& python);
  void raise_pending();

  nb::handle target_;
  std::thread::id caller_ = std::this_thread::get_id();
  Stopwatch since_signals_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> satisfied_ = false;
  std::exception_ptr error_;
};

/// `work(monitor)` without the GIL.
template <class Work>
auto watched(nb::handle target, Work work) {
  Watcher watcher(target);
  return watcher.run([&] { return work(watcher); });
}

using Path = std::filesystem::path;

/// Python's handle on a reader.
struct Stack {
  std::shared_ptr<const Reader> reader;
};

nb::dict report_dict(const Report& report);

/// Writes into the float32 array that `allocate(name, count, shape, is_complex)` returns and keeps. It takes
/// the GIL.
std::shared_ptr<Writer> array_writer(nb::handle allocate, const std::string& name, const Items& items);

void bind_geometry(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_solvers(nb::module_& module);
void bind_files(nb::module_& module);
void bind_align(nb::module_& module);
void bind_run(nb::module_& module);
void bind_remote(nb::module_& module);
void bind_jobs(nb::module_& module);

}  // namespace tomolith::python
