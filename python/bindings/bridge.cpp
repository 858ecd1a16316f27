#include "bridge.hpp"

#include "tomolith/core/error.hpp"

namespace tomolith::python {

namespace {

std::map<std::string, void (*)(const Keywords&)> checks;

}  // namespace

void check_keywords(const std::string& key, const Keywords& keywords) { checks.at(key)(keywords); }

void publish(const nb::module_& module, const char* key, const Options& options,
             void (*check)(const Keywords&)) {
  checks[key] = check;
  nb::list list;
  for (const Option& option : options.all())
    list.append(nb::make_tuple(option.name, option.hint, option.help, option.text()));
  module.attr("declarations")[key] = list;
}

Device device_holding(int type, int number, const Device& device) {
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) {
    static const Device host = Device::cpu();
    return device.kind() == DeviceKind::cpu ? device : host;
  }
  const std::string name = type == nb::device::cuda::value ? "cuda:" + std::to_string(number)
                                                           : "a device that is neither the CPU nor CUDA";
  if (name != device.info().name)
    throw InputError("an array on " + name + " cannot be used on " + device.info().name +
                     "; copy it there first");
  return device;
}

DataType type_named(const std::string& name) {
  for (int type = 0; type <= static_cast<int>(DataType::float64); ++type) {
    if (to_string(static_cast<DataType>(type)) == name) return static_cast<DataType>(type);
  }
  throw InputError("samples of type " + name + " cannot be stored; use integers, float32 or float64");
}

void require_apart(const View<const std::byte>& in, const View<const std::byte>& out) {
  if (in.data() < out.data() + out.size() && out.data() < in.data() + in.size()) {
    throw InputError("out overlaps the input; give it memory of its own");
  }
}

void in_order(const Device& device, Stream stream, const std::function<void()>& work) {
  std::optional<StreamOrder> order;
  if (stream) order.emplace(device, reinterpret_cast<void*>(*stream));  // NOLINT(performance-no-int-to-ptr)
  work();
  if (!stream) device.finish();
}

nb::str to_text(std::string_view bytes) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

void Watcher::progress(double fraction) {
  if (!target_.is_none()) call([&] { target_.attr("progress")(fraction); });
}

void Watcher::iteration(Index number, double residual) {
  if (!target_.is_none())
    call([&] { satisfied_ = nb::cast<bool>(target_.attr("iteration")(number, residual)); });
}

void Watcher::note(std::string_view text) {
  if (!target_.is_none()) call([&] { target_.attr("note")(to_text(text)); });
}

void Watcher::warn(std::string_view text) {
  if (!target_.is_none()) call([&] { target_.attr("warn")(to_text(text)); });
}

// Python handles signals only on its own thread, and taking the GIL too often would slow both sides.
bool Watcher::cancelled() {
  if (std::this_thread::get_id() == caller_ && since_signals_.seconds() > 0.04) {
    since_signals_ = {};
    call([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  }
  return failed_;
}

void Watcher::call(const std::function<void()>& python) {
  const nb::gil_scoped_acquire locked;
  try {
    if (!failed_) python();
  } catch (...) {
    if (!failed_.exchange(true)) error_ = std::current_exception();
  }
}

void Watcher::raise_pending() {
  if (error_) std::rethrow_exception(error_);
}

nb::dict report_dict(const Report& report) {
  nb::dict timings;
  for (const Timing& timing : report.timings) timings[timing.name.c_str()] = timing.seconds;
  nb::dict all;
  all["shape"] = to_triple(report.shape);
  all["device"] = report.device;
  all["timings"] = timings;
  if (report.scaling) {
    all["range"] = report.scaling->range;
    all["clipped"] = report.scaling->clipped;
  }
  return all;
}

}  // namespace tomolith::python
