#include "tomolith/tasks/run.hpp"

#include "bridge.hpp"

namespace tomolith::python {
namespace {

using Frames = nb::ndarray<nb::numpy, float, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

/// A function's name, its count of inputs and the shape of its result.
using Function = std::tuple<std::string, Index, std::optional<Triple>, nb::callable>;

Frames borrowed(const View<const float>& view) {
  const auto [z, y, x] = view.shape();
  return {const_cast<float*>(view.data()),
          {static_cast<std::size_t>(z), static_cast<std::size_t>(y), static_cast<std::size_t>(x)}};
}

/// Tasks copy and drop their functions without the GIL, so they get only handles to what the caller holds.
Catalogue own_tasks(const std::map<std::string, Stack>& feeds, const std::vector<Function>& functions,
                    const std::vector<std::string>& drains, nb::handle allocate) {
  Catalogue tasks;
  for (const auto& [name, stack] : feeds) tasks.push_back(feed_task(name, stack.reader));
  for (const auto& [name, inputs, shape, function] : functions) {
    const auto call = [handle = nb::handle(function)](Batches in, const View<float>& out) {
      const nb::gil_scoped_acquire locked;
      nb::list items;
      for (const View<const float>& item : in) items.append(nb::cast(borrowed(item), nb::rv_policy::copy));
      const auto result = nb::cast<Frames>(handle(items, to_triple(out.shape())));
      std::copy_n(result.data(), out.size(), out.data());
    };
    tasks.push_back(
        function_task(name, inputs, shape ? std::optional(to_shape(*shape)) : std::nullopt, call));
  }
  for (const std::string& name : drains) {
    tasks.push_back(drain_task(
        name, [name, allocate](const Items& items) { return array_writer(allocate, name, items); }));
  }
  return tasks;
}

}  // namespace

void bind_run(nb::module_& module) {
  publish<RunOptions>(module, "run");
  nb::class_<Description>(module, "Description")
      .def(nb::init<>())
      .def_static("parse", [](const Path& text) { return Description::parse_or_read(text); })
      .def("copy", [](const Description& self) { return self; })
      .def("add",
           [](Description& self, std::string task, Description::Properties properties,
              std::vector<Index> inputs) {
             return self.add(std::move(task), std::move(properties), std::move(inputs));
           })
      .def("links",
           [](const Description& self) {
             std::vector<std::pair<std::string, std::vector<Index>>> links;
             for (const Description::Node& node : self.nodes()) links.emplace_back(node.task, node.inputs);
             return links;
           })
      .def("json", &Description::json);
  module.def("tasks", [] {
    std::vector<std::tuple<std::vector<std::string>, std::string, bool, Keywords>> list;
    for (const TaskType& type : standard_tasks()) {
      Keywords helps;
      const Plugin plugin = type.make();
      for (const Option& option : plugin.options.all()) helps[option.name] = option.help;
      list.emplace_back(type.names, type.purpose, type.has_output, std::move(helps));
    }
    return list;
  });
  module.def("run", [](const Description& description, const std::map<std::string, Stack>& feeds,
                       const std::vector<Function>& functions, const std::vector<std::string>& drains,
                       nb::handle allocate, const Keywords& keywords, bool overwrite, nb::handle target) {
    const Catalogue tasks = own_tasks(feeds, functions, drains, allocate);
    watched(target, [&](Monitor& monitor) {
      run_pipeline(description, configured<RunOptions>(keywords), overwrite, tasks, monitor);
    });
  });
}

}  // namespace tomolith::python
