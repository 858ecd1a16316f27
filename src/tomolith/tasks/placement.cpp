#include "tomolith/tasks/placement.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tomolith/compute/host_memory.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/io/file.hpp"
#include "tomolith/solve/sweep.hpp"
#include "tomolith/tomo/projector.hpp"

namespace tomolith {
namespace {

constexpr Index float_bytes = sizeof(float);
/// The window holds pieces of a kernel's vectors, of a projection, and of the projector's own arrays.
constexpr Index windows = 3;
/// A frame and its two neighbours.
constexpr Index fewest_frames = 3;

class FileStore final : public Store {
 public:
  FileStore(const io::Path& folder, Index bytes) : file_(create(folder, bytes), folder) {}

  void read(Index offset, Index count, std::byte* out) const override { file_.read(offset, count, out); }
  void write(Index offset, Index count, const std::byte* in) override { file_.write(offset, count, in); }

 private:
  static int create(const io::Path& folder, Index bytes) {
    io::require_allowed_size(folder, bytes);
    std::string name = folder / ".tomolith-XXXXXX";
    const int descriptor = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) io::fail_writing(folder, errno);
    unlink(name.c_str());
    if (ftruncate(descriptor, bytes) == 0) return descriptor;
    const int reason = errno;
    close(descriptor);
    io::fail_writing(folder, reason);
  }

  io::File file_;
};

/// Throws unless it has room for `bytes`.
io::Path scratch_folder(const ResourceOptions& resources, Index bytes) {
  // Unlike /tmp, /var/tmp is never in memory.
  const char* usual = std::getenv("TMPDIR");
  io::Path folder = !resources.scratch.empty() ? resources.scratch : (usual != nullptr ? usual : "/var/tmp");
  std::error_code failure;
  const auto room = std::filesystem::space(folder, failure).available;
  if (failure || room < static_cast<std::uintmax_t>(bytes)) {
    throw FileError(fmt::format(
        "the job needs {} in {}: {}; choose another --scratch", format_bytes(bytes), folder.string(),
        failure ? failure.message() : format_bytes(static_cast<Index>(room)) + " are free"));
  }
  return folder;
}

Index vector_bytes(const Geometry& geometry, VectorCounts counts) {
  return (counts.like_x * geometry.volume().shape.size() +
          counts.like_b * geometry.projection_shape().size()) *
         float_bytes;
}

/// The subsets' weights, which one slice holds for all.
Index weight_bytes(const Geometry& geometry) {
  const Shape data = geometry.projection_shape();
  return ((default_subsets + 2) * geometry.volume().shape.frame_size() + 2 * data.z * data.x) * float_bytes;
}

}  // namespace

Index solver_memory(const Device& device, const Geometry& geometry, VectorCounts counts) {
  return vector_bytes(geometry, counts) + weight_bytes(geometry) + Projector::memory(device, geometry);
}

std::shared_ptr<const Spill> choose_spill(const Device& device, const ResourceOptions& resources,
                                          const Geometry& geometry, VectorCounts counts, Monitor& monitor) {
  const Index budget = resources.budget(device);
  if (solver_memory(device, geometry, counts) <= budget) return nullptr;

  const Shape data = geometry.projection_shape();
  const Index slice = geometry.volume().shape.frame_size();
  const Index fixed = weight_bytes(geometry) + Projector::memory(device, geometry.with_slices(1));
  const Index least_window = std::max({fewest_frames * counts.like_x * slice,
                                       counts.like_b * data.frame_size(), 2 * (slice + data.z * data.x)}) *
                             float_bytes;
  resources.require(device, "slice", fixed + windows * least_window);
  const auto spill = std::make_shared<Spill>((budget - fixed) / windows, make_host_store);
  const Index total = vector_bytes(geometry, counts);
  if (device.kind() != DeviceKind::cpu && total <= free_host_memory() / 3 * 2) {
    monitor.note(fmt::format("the solver's {} exceed the budget, and stay on the host", format_bytes(total)));
    return spill;
  }

  const io::Path folder = scratch_folder(resources, total);
  monitor.note(
      fmt::format("the solver's {} exceed the budget, and stay in {}", format_bytes(total), folder.string()));
  spill->make_store = [folder](Index bytes) { return std::make_shared<FileStore>(folder, bytes); };
  return spill;
}

std::shared_ptr<Store> make_scratch(const Device& device, const ResourceOptions& resources, Index bytes) {
  // On the CPU the budget is for the slabs, so the host has room only where none was stated.
  const bool is_cpu = device.kind() == DeviceKind::cpu;
  const Index room = is_cpu ? (resources.memory ? 0 : free_host_memory() / 6) : free_host_memory() / 2;
  if (bytes <= room) return make_host_store(bytes);
  return std::make_shared<FileStore>(scratch_folder(resources, bytes), bytes);
}

}  // namespace tomolith
