#pragma once

// OpenCL 1.2, loaded on first use. Within this namespace the usual names call the loaded library.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>

#include "tomolith/compute/backend.hpp"
#include "tomolith/compute/shared_library.hpp"

namespace tomolith::opencl {

inline constexpr const char* library = "libOpenCL.so.1";
TOMOLITH_LAZY(library, clBuildProgram);
TOMOLITH_LAZY(library, clCreateBuffer);
TOMOLITH_LAZY(library, clCreateCommandQueue);
TOMOLITH_LAZY(library, clCreateContext);
TOMOLITH_LAZY(library, clCreateKernel);
TOMOLITH_LAZY(library, clCreateProgramWithBinary);
TOMOLITH_LAZY(library, clCreateProgramWithSource);
TOMOLITH_LAZY(library, clEnqueueCopyBuffer);
TOMOLITH_LAZY(library, clEnqueueMapBuffer);
TOMOLITH_LAZY(library, clEnqueueNDRangeKernel);
TOMOLITH_LAZY(library, clEnqueueReadBuffer);
TOMOLITH_LAZY(library, clEnqueueUnmapMemObject);
TOMOLITH_LAZY(library, clEnqueueWriteBuffer);
TOMOLITH_LAZY(library, clFinish);
TOMOLITH_LAZY(library, clGetDeviceIDs);
TOMOLITH_LAZY(library, clGetDeviceInfo);
TOMOLITH_LAZY(library, clGetPlatformIDs);
TOMOLITH_LAZY(library, clGetProgramBuildInfo);
TOMOLITH_LAZY(library, clGetProgramInfo);
TOMOLITH_LAZY(library, clReleaseCommandQueue);
TOMOLITH_LAZY(library, clReleaseKernel);
TOMOLITH_LAZY(library, clReleaseMemObject);
TOMOLITH_LAZY(library, clReleaseProgram);
TOMOLITH_LAZY(library, clSetKernelArg);

/// Throws `DeviceError`, or `MemoryError` if memory ran out, unless `status` is success.
void check(cl_int status);

/// Shared ownership of what `create(&status)` returns, which `release` ends.
template <class Create, class Release>
auto own(Create create, Release& release) {
  cl_int status = CL_SUCCESS;
  auto* handle = create(&status);
  check(status);
  return std::shared_ptr<std::remove_pointer_t<decltype(handle)>>(handle, std::ref(release));
}

template <class T>
T property(cl_device_id device, cl_device_info name) {
  T value{};
  check(clGetDeviceInfo(device, name, sizeof value, &value, nullptr));
  return value;
}

/// What all queues on one device share. It lasts as long as the process, so that kernels are built once.
struct Context {
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  bool has_double = false;
  /// The most groups in one launch. A CPU gets few, so that it can be interrupted between launches.
  Index batch = 0;
  /// Guards `kernels`, and a kernel from its first argument to its launch.
  std::mutex mutex;
  std::map<const KernelCode*, cl_kernel> kernels;
};

cl_kernel build_kernel(const Context& context, const KernelCall& call);
std::unique_ptr<FftPlan> plan_vkfft(Context& context, cl_command_queue queue, std::span<const Index> sizes,
                                    Index batch);

}  // namespace tomolith::opencl
