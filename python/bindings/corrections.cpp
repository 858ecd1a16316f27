// The tasks that correct line integrals, on the caller's arrays.

#include "corrections.hpp"

#include <algorithm>

#include "tomolith/linalg/spill.hpp"
#include "tomolith/tasks/run.hpp"

namespace tomolith::python {
namespace {

/// The task's properties, and the device's.
struct Task {
  explicit Task(const std::string& name)
      : plugin(std::ranges::find(catalogue(), name, [](const TaskType& type) {
                 return type.names[0];
               })->make()) {
    device.declare(plugin.options);
  }

  static const Catalogue& catalogue() {
    static const Catalogue all = standard_tasks();
    return all;
  }

  Plugin plugin;
  DeviceOptions device;
};

/// Takes a few views at a time or, `by_rows`, a few rows of all views.
void apply_task(const std::string& name, bool by_rows, const Device& device, const Tensor<const float>& views,
                const Triple& sizes, const Tensor<float>& result, const Keywords& keywords, Stream stream) {
  const Shape shape = to_shape(sizes);
  const View<const float> in = view_of(views, shape, device);
  const View<float> out = view_of(result, shape, device);
  const Task task(name);
  for (const auto& [key, text] : keywords) task.plugin.options.set(key, text);
  const auto step_for = [&](Shape item) {
    return task.plugin.prepare(std::array{Items{item, 1}}).step(device);
  };
  const bool is_there = in.device().shares_memory_with(device);
  Watcher watcher;
  const auto work = [&] {
    if (by_rows && is_there) return step_for(shape)(std::array{in}, out);
    const Index total = by_rows ? shape.y : shape.z;
    // Even runs, since some steps take views in pairs.
    const Index samples = device.kind() == DeviceKind::cpu ? device.threads() << 20 : Index{1} << 25;
    const Index run = 2 * std::max(device.threads(), samples * total / shape.size() / 2);
    Step step = step_for({1, shape.y, shape.x});
    for (Index first = 0; first < total; first += run) {
      watcher.check();
      const Index count = std::min(run, total - first);
      if (is_there) {
        step(std::array{in.frames(first, count)}, out.frames(first, count));
        continue;
      }
      const Array<float> input(device,
                               by_rows ? Shape{shape.z, count, shape.x} : Shape{count, shape.y, shape.x});
      const Array<float> output(device, input.shape());
      if (by_rows) step = step_for(input.shape());
      const Shape bytes = in.as<const std::byte>().shape();
      const Shape corner = by_rows ? Shape{0, first, 0} : Shape{first, 0, 0};
      load_rows(HostStore(in.as<std::byte>().data()), bytes, corner.z, corner.y, input.as<std::byte>());
      step(std::array{View<const float>(input)}, output);
      HostStore store(out.as<std::byte>().data());
      save_rows(store, bytes, corner.z, corner.y, output.as<const std::byte>());
    }
  };
  watcher.run([&] { in_order(device, stream, work); });
}

}  // namespace

void bind_corrections(nb::module_& module) {
  for (const char* name :
       {"remove-zingers", "correct-drift", "undistort", "remove-rings", "paganin", "correct-hardening"})
    publish(module, name, Task(name).plugin.options, [](const Keywords&) {});
  module.def("apply_task", apply_task, nb::arg(), nb::arg(), nb::arg(), nb::arg().noconvert(), nb::arg(),
             nb::arg().noconvert(), nb::arg(), nb::arg().none());
}

}  // namespace tomolith::python
