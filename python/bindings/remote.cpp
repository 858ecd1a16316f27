#include "bridge.hpp"
#include "tomolith/remote/client.hpp"
#include "tomolith/tasks/catalogue/files.hpp"

namespace tomolith::python {
namespace {

using Frames = nb::ndarray<nb::numpy, float, nb::c_contig, nb::device::cpu>;

}  // namespace

std::shared_ptr<Writer> array_writer(nb::handle allocate, const std::string& name, const Items& items) {
  const nb::gil_scoped_acquire locked;
  const auto array =
      nb::cast<Frames>(allocate(name, items.count, to_triple(items.shape), items.is_complex), false);
  return std::make_shared<MemoryWriter>(reinterpret_cast<std::byte*>(array.data()),
                                        StackInfo{items.batch(items.count)});
}

void bind_remote(nb::module_& module) {
  using remote::RemoteJob;
  module.def("run_remotely", [](const Description& description, const std::map<std::string, Stack>& feeds,
                                std::vector<std::string> drains, nb::handle allocate, const Path& connection,
                                bool remote_files, bool overwrite, nb::handle target) {
    RemoteEnds ends{{}, std::move(drains), [&](const std::string& name, const Items& items) {
                      return array_writer(allocate, name, items);
                    }};
    for (const auto& [name, stack] : feeds) ends.feeds.emplace_back(name, stack.reader);
    watched(target, [&](Monitor& monitor) {
      run_remotely(description, {connection, remote_files}, overwrite, ends, monitor);
    });
  });
  module.def("reconstruct_remotely", [](const Scan& scan, const ReconOptions& options, const Path& connection,
                                        nb::handle allocate, nb::handle target) {
    watched(target, [&](Monitor& monitor) {
      const auto open = [&](const Items& items) { return array_writer(allocate, "volume", items); };
      reconstruct_remotely(scan, options, connection, open, monitor);
    });
  });

  nb::class_<RemoteJob>(module, "RemoteJob")
      .def("__init__",
           [](RemoteJob* self, const Path& connection, const Description& description,
              std::vector<std::string> inputs, std::vector<std::string> outputs, bool overwrite) {
             new (self) RemoteJob(connection, {.text = description.json(),
                                               .inputs = std::move(inputs),
                                               .outputs = std::move(outputs),
                                               .overwrite = overwrite,
                                               .hoards = true});
           })
      .def("send",
           [](RemoteJob& self, const Stack& stack, const std::string& stream, Index run, Index first,
              Index total) {
             watched(nb::none(), [&](Monitor& monitor) {
               self.send({stream, run, first, total}, *stack.reader,
                         catalogue::Chosen::all_of(stack.reader).region, monitor);
             });
           })
      .def("end", &RemoteJob::end)
      .def("cancel", [](RemoteJob& self) { self.cancel(); })
      // Gives (stream, (the shape of an item, whether it is complex) or None, frames or None), or None.
      .def("next", [](RemoteJob& self, bool waits, nb::handle target) -> nb::object {
        const auto result = watched(target, [&](Monitor& monitor) { return self.next(monitor, waits); });
        if (!result) return nb::none();
        const remote::Frames& frames = result->frames;
        if (result->items)
          return nb::make_tuple(frames.stream,
                                nb::make_tuple(to_triple(result->items->shape), result->items->is_complex),
                                nb::none());
        std::vector<float> values(frames.bytes() / sizeof(float));
        std::memcpy(values.data(), result->samples.get(), values.size() * sizeof(float));
        return nb::make_tuple(frames.stream, nb::none(), to_numpy(std::move(values)));
      });
}

}  // namespace tomolith::python
