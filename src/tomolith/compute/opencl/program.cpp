#include <fmt/format.h>

#include <sstream>

#include "tomolith/compute/opencl/api.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith::opencl {
namespace {

constexpr const char* dialect_text =
#include "tomolith/compute/opencl/dialect.cl.text"
#include "tomolith/compute/site.kernel.text"
    ;
constexpr const char* entry_text =
#include "tomolith/compute/opencl/entry.cl.text"
    ;

/// The kernel's file, and an entry point that takes each buffer as a handle and an offset.
std::string program_text(const KernelCall& call) {
  std::string parameters;
  std::string arguments;
  std::istringstream list(call.code.parameters);
  for (std::string parameter; std::getline(list, parameter, ',');) {
    if (parameter.empty()) continue;
    const std::size_t start = parameter.find_last_of(" *") + 1;
    const std::string type = parameter.substr(0, start);
    const std::string name = parameter.substr(start) + "_argument";
    if (type.find('*') == std::string::npos) {
      parameters += fmt::format(", {}{}", type, name);
      arguments += fmt::format(", {}", name);
    } else {
      parameters += fmt::format(", {0}{1}, Index {1}_offset", type, name);
      arguments += fmt::format(", ({0})((GLOBAL char*){1} + {1}_offset)", type, name);
    }
  }
  return fmt::format(
      "{}{}\n#define NAME {}\n#define PARAMETERS {}\n#define ARGUMENTS {}\n#define IS_GROUP {:d}\n#define "
      "SUMS {:d}\n{}",
      dialect_text, call.code.source, call.code.name, parameters, arguments, call.is_group(), call.sums,
      entry_text);
}

/// PoCL 5 and 6 crash on optimised kernels with barriers, or silently give wrong results. 3.1 and 7.1 do not.
bool breaks_barriers(cl_device_id device) {
  const auto text = [&](cl_device_info name) {
    return std::string(property<std::array<char, 1024>>(device, name).data());
  };
  const long major = std::strtol(text(CL_DRIVER_VERSION).c_str(), nullptr, 10);
  return text(CL_DEVICE_VERSION).find("PoCL") != std::string::npos && major > 3 && major < 7;
}

}  // namespace

cl_kernel build_kernel(const Context& context, const KernelCall& call) {
  const std::string text = program_text(call);
  const char* source = text.c_str();
  const auto program = own(
      [&](cl_int* status) { return clCreateProgramWithSource(context.context, 1, &source, nullptr, status); },
      clReleaseProgram);
  const std::string flags = fmt::format(
      "-cl-std=CL1.2 -w{}", call.is_group() && breaks_barriers(context.device) ? " -cl-opt-disable" : "");
  if (clBuildProgram(program.get(), 1, &context.device, flags.c_str(), nullptr, nullptr) != CL_SUCCESS) {
    std::size_t size = 0;
    check(clGetProgramBuildInfo(program.get(), context.device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size));
    std::string log(size, '\0');
    check(clGetProgramBuildInfo(program.get(), context.device, CL_PROGRAM_BUILD_LOG, size, log.data(),
                                nullptr));
    throw DeviceError(fmt::format("the OpenCL driver cannot build {}; try another --device\n{}",
                                  call.code.name, log.c_str()));
  }
  cl_int status = CL_SUCCESS;
  cl_kernel kernel = clCreateKernel(program.get(), "entry", &status);
  check(status);
  return kernel;
}

}  // namespace tomolith::opencl
