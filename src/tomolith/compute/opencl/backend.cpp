#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "tomolith/compute/dialect.hpp"
#include "tomolith/compute/opencl/api.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/core/monitor.hpp"

namespace tomolith {
namespace opencl {
namespace {

bool is_gpu(cl_device_id device) {
  return (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

cl_mem buffer_of(Address address) { return static_cast<cl_mem>(address.memory); }

class OpenclBackend final : public Backend {
 public:
  OpenclBackend(DeviceInfo info, Context& context)
      : Backend(std::move(info)),
        context_(context),
        queue_(own(
            [&](cl_int* status) { return clCreateCommandQueue(context.context, context.device, 0, status); },
            clReleaseCommandQueue)) {}
  OpenclBackend(const OpenclBackend&) = delete;
  OpenclBackend& operator=(const OpenclBackend&) = delete;
  ~OpenclBackend() override { clFinish(queue_.get()); }

  std::unique_ptr<Backend> fork() const override { return std::make_unique<OpenclBackend>(info(), context_); }

  // OpenCL cannot tell what is free. Its limit for one buffer, at least a quarter of all, is a safe total.
  Index free_memory() const override { return largest_buffer(); }

  void* allocate(Index bytes) override {
    return bytes <= largest_buffer()
               ? clCreateBuffer(context_.context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr)
               : nullptr;
  }

  void release(void* memory) noexcept override { clReleaseMemObject(buffer_of({memory})); }

  PinnedMemory allocate_pinned(Index bytes) override {
    cl_mem buffer = clCreateBuffer(context_.context, CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, nullptr);
    if (buffer == nullptr) return nullptr;
    const std::shared_ptr<_cl_mem> owner(buffer, std::ref(clReleaseMemObject));
    void* host = clEnqueueMapBuffer(queue_.get(), buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                    nullptr, nullptr, nullptr);
    if (host == nullptr) return nullptr;
    return {static_cast<std::byte*>(host), [owner, queue = queue_](std::byte* mapped) {
              clEnqueueUnmapMemObject(queue.get(), owner.get(), mapped, 0, nullptr, nullptr);
            }};
  }

  // A blocking write promises only that the host's memory is free again.
  void upload(const void* from, Address to, Index bytes) override {
    check(clEnqueueWriteBuffer(queue_.get(), buffer_of(to), CL_TRUE, to.offset, bytes, from, 0, nullptr,
                               nullptr));
    finish();
  }

  void download(Address from, void* to, Index bytes) override {
    check(clEnqueueReadBuffer(queue_.get(), buffer_of(from), CL_TRUE, from.offset, bytes, to, 0, nullptr,
                              nullptr));
  }

  void copy(Address from, Address to, Index bytes) override {
    check(clEnqueueCopyBuffer(queue_.get(), buffer_of(from), buffer_of(to), from.offset, to.offset, bytes, 0,
                              nullptr, nullptr));
  }

  void finish() override { check(clFinish(queue_.get())); }

  double launch(const KernelCall& call) override {
    const std::scoped_lock lock(mutex_);
    if (!sums_) {
      sums_ = own(
          [&](cl_int* status) {
            return clCreateBuffer(context_.context, CL_MEM_READ_WRITE, dialect::most_groups * sizeof(double),
                                  nullptr, status);
          },
          clReleaseMemObject);
    }
    const Index groups = call.group_count();
    for (Index first = 0; first < groups; first += context_.batch) {
      if (first > 0) {
        finish();
        Interruptible::monitor().check();
      }
      enqueue(call, first, std::min(context_.batch, groups - first));
    }
    if (!call.sums) return 0;
    return context_.has_double ? total<double>(groups) : total<float>(groups);
  }

  std::unique_ptr<FftPlan> plan_fft(std::span<const Index> sizes, Index batch) override {
    return plan_vkfft(context_, queue_.get(), sizes, batch);
  }

 private:
  Index largest_buffer() const {
    return static_cast<Index>(property<cl_ulong>(context_.device, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  }

  void enqueue(const KernelCall& call, Index first, Index count) {
    const std::scoped_lock lock(context_.mutex);
    cl_kernel& kernel = context_.kernels[&call.code];
    if (kernel == nullptr) kernel = build_kernel(context_, call);
    cl_uint position = 0;
    const auto set = [&](std::size_t size, const void* value) {
      check(clSetKernelArg(kernel, position++, size, value));
    };
    const auto set_buffer = [&](cl_mem buffer) { set(sizeof(cl_mem), static_cast<const void*>(&buffer)); };
    const Index groups = call.group_count();
    set(sizeof call.shape, &call.shape);
    set(sizeof first, &first);
    set(sizeof groups, &groups);
    set_buffer(sums_.get());
    set(std::max<std::size_t>(call.local_bytes, dialect::group_size * sizeof(double)), nullptr);
    for (const Argument& argument : call.arguments) {
      if (argument.value != nullptr) {
        set(argument.size, argument.value);
      } else {
        set_buffer(buffer_of(argument.buffer));
        set(sizeof(Index), &argument.buffer.offset);
      }
    }
    const std::size_t lanes = dialect::group_size;
    const std::size_t threads = count * lanes;
    check(clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &threads, &lanes, 0, nullptr, nullptr));
  }

  template <class Sum>
  double total(Index groups) {
    std::vector<Sum> sums(groups);
    download({sums_.get()}, sums.data(), groups * Index{sizeof(Sum)});
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  Context& context_;
  std::shared_ptr<_cl_command_queue> queue_;
  std::mutex mutex_;
  std::shared_ptr<_cl_mem> sums_;
};

std::vector<cl_device_id> find_devices() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint platform_count = 0;
  clGetPlatformIDs(platforms.size(), platforms.data(), &platform_count);
  std::vector<cl_device_id> all;
  for (cl_platform_id platform :
       std::span(platforms).first(std::min<std::size_t>(platform_count, platforms.size()))) {
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    all.resize(all.size() + count);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, all.data() + all.size() - count, nullptr));
  }
  if (all.empty())
    throw DeviceError("no OpenCL driver offers a device; install the one from your GPU's maker");
  return all;
}

const std::vector<cl_device_id>& all_devices() {
  static const std::vector<cl_device_id> all = find_devices();
  return all;
}

DeviceInfo describe(int index) {
  cl_device_id device = all_devices().at(index);
  // A GPU that shares the host's memory is slower than the CPU's tuned kernels.
  const bool discrete =
      is_gpu(device) && property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE;
  DeviceInfo info{DeviceKind::opencl, fmt::format("opencl:{}", index),
                  property<std::array<char, 1024>>(device, CL_DEVICE_NAME).data(),
                  static_cast<Index>(property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)),
                  discrete ? 1.0 + property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS) : 0};
  if (property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE)
    info.problem = "its driver has no compiler";
  if (property<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) < dialect::group_size) {
    info.problem = fmt::format("its work-groups hold fewer than {} threads", int{dialect::group_size});
  }
  return info;
}

Context& context_of(int index) {
  static std::mutex mutex;
  static auto* const contexts =
      new std::map<int, Context>;  // Drivers may be gone when statics are destroyed.
  const std::scoped_lock lock(mutex);
  Context& context = (*contexts)[index];
  if (context.context == nullptr) {
    context.device = all_devices().at(index);
    context.has_double = property<cl_device_fp_config>(context.device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    context.batch = is_gpu(context.device)
                        ? Index{1} << 22
                        : 32 * property<cl_uint>(context.device, CL_DEVICE_MAX_COMPUTE_UNITS);
    cl_int status = CL_SUCCESS;
    context.context = clCreateContext(nullptr, 1, &context.device, nullptr, nullptr, &status);
    check(status);
  }
  return context;
}

}  // namespace

void check(cl_int status) {
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    throw MemoryError("the OpenCL device is out of memory; lower --memory or stop other programs on it");
  }
  if (status != CL_SUCCESS) throw DeviceError(fmt::format("OpenCL failed with status {}", status));
}

}  // namespace opencl

std::vector<DeviceInfo> opencl_devices() {
  std::vector<DeviceInfo> devices(opencl::all_devices().size());
  for (int index = 0; index < std::ssize(devices); ++index) devices[index] = opencl::describe(index);
  return devices;
}

std::unique_ptr<Backend> open_opencl(int index) {
  return std::make_unique<opencl::OpenclBackend>(opencl::describe(index), opencl::context_of(index));
}

}  // namespace tomolith
