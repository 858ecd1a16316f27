#include "bridge.hpp"
#include "corners.hpp"
#include "corrections.hpp"
#include "correlate.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/core/version.hpp"
#include "warp.hpp"

namespace tomolith::python {
namespace {

void translate(const std::exception_ptr& pointer, void* /*payload*/) {
  const auto raise = [](PyObject* type, const std::exception& error) {
    PyErr_SetObject(type, to_text(error.what()).ptr());
  };
  try {
    std::rethrow_exception(pointer);
  } catch (const InputError& error) {
    raise(PyExc_ValueError, error);
  } catch (const MemoryError& error) {
    raise(PyExc_MemoryError, error);
  } catch (const Error& error) {
    raise(PyExc_OSError, error);
  } catch (const std::system_error& error) {
    raise(PyExc_OSError, error);
  }
}

void bind_devices(nb::module_& module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  publish<DeviceOptions>(module, "device");
  nb::class_<Device>(module, "Device")
      .def(
          "__init__",
          [](Device* self, const Keywords& keywords) {
            new (self) Device(Device::open(configured<DeviceOptions>(keywords)));
          },
          Unlocked())
      .def_prop_ro("name", [](const Device& device) { return device.info().name; })
      .def("trim", &Device::trim, Unlocked());
  module.def(
      "list_devices",
      [] {
        std::vector<std::tuple<std::string, std::string, Index, std::string>> list;
        for (const DeviceInfo& info : list_devices())
          list.emplace_back(info.name, info.description, info.memory, info.problem);
        return list;
      },
      Unlocked());
}

}  // namespace
}  // namespace tomolith::python

NB_MODULE(_core, module) {
  using namespace tomolith::python;
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);  // Caches and other libraries may hold objects until the process ends.
  module.attr("version") = std::string(tomolith::version());
  module.attr("declarations") = nb::dict();
  module.def("check", check_keywords);
  bind_devices(module);
  bind_geometry(module);
  bind_operators(module);
  bind_solvers(module);
  bind_align(module);
  bind_files(module);
  bind_run(module);
  bind_remote(module);
  bind_jobs(module);
  bind_corrections(module);
  bind_correlate(module);
  bind_corners(module);
  bind_warp(module);
}
