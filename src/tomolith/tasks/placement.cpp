#include "tomolith/tasks/placement.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tomolith/compute/host_memory.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/io/file.hpp"
#include "tomolith/linalg/pinned_store.hpp"
#include "tomolith/solve/sweep.hpp"

namespace tomolith {
namespace {

constexpr Index float_bytes = sizeof(float);
/// The most vectors that a solver's kernel takes, and the frames of each: one and its neighbours.
constexpr Index kernel_vectors = 8;
constexpr Index fewest_frames = 3;
/// The window gets this part of the budget, and the projector the rest.
constexpr Index windows = 5;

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

/// The bytes of the largest part of a problem that `ranks` share.
struct Sizes {
  Sizes(const Geometry& geometry, VectorCounts counts, Index ranks)
      : slices(divide_up(geometry.volume().shape.z, ranks)) {
    const Shape rays = geometry.projection_shape();
    const Index slice = geometry.volume().shape.frame_size() * float_bytes;
    volume = slices * slice;
    data = rays.z * divide_up(rays.y, ranks) * rays.x * float_bytes;
    vectors = counts.like_x * volume + counts.like_b * data;
    if (!counts.has_subsets) return;
    if (has_own_rows(geometry)) {
      weights = (default_subsets + 2) * slice + 2 * rays.z * rays.x * float_bytes;
    } else {
      vectors += volume + data;
    }
  }

  Index slices;
  Index volume = 0;
  Index data = 0;
  Index vectors = 0;
  Index weights = 0;  ///< Those of the subsets, where one slice holds them for all.
};

}  // namespace

Index solver_memory(const Device& device, const Geometry& geometry, VectorCounts counts) {
  const Sizes sizes(geometry, counts, 1);
  return sizes.vectors + sizes.weights + Projector::memory(device, geometry);
}

Placement choose_placement(const Device& device, const ResourceOptions& resources, const Geometry& geometry,
                           VectorCounts counts, Monitor& monitor) {
  Ranks& ranks = *resources.ranks;
  const Sizes sizes(geometry, counts, ranks.size());
  const Index budget = resources.budget(device) - sizes.weights;
  const Index least_work = SplitProjector::least_memory(device, geometry);
  const auto spare = [&](Index room) { return (room - sizes.vectors) / sizes.volume; };

  Index work =
      Projector::memory(device, has_own_rows(geometry) ? geometry.with_slices(sizes.slices) : geometry);
  if (ranks.size() > 1 && !has_own_rows(geometry))
    work = std::max(least_work, std::min(budget - sizes.vectors, 4 * std::max(sizes.volume, sizes.data)));
  if (sizes.vectors + work <= budget) return {nullptr, &ranks, work, spare(budget - work)};

  const Index least_window =
      float_bytes *
      std::max(fewest_frames * std::min(kernel_vectors, counts.like_x) * geometry.volume().shape.frame_size(),
               2 * counts.like_b * geometry.projection_shape().frame_size());
  resources.require(device, "slice", sizes.weights + least_window + least_work);
  const Index window = std::max(least_window, std::min(budget / windows, budget - least_work));
  const auto spill = std::make_shared<Spill>(window, make_host_store);
  const auto stay = [&](std::string_view where, Index room) {
    monitor.note(
        fmt::format("the solver's {} exceed the budget, and stay {}", format_bytes(sizes.vectors), where));
    return Placement{spill, &ranks, budget - window, spare(room)};
  };
  const Index neighbours = ranks.on_machine().size;
  const Index host_room = free_host_memory() / 3 * 2 / neighbours;
  if (device.kind() != DeviceKind::cpu && sizes.vectors <= host_room) {
    spill->make_store = [device](Index bytes) { return PinnedStore::make(device, bytes); };
    return stay("on the host", host_room);
  }

  const io::Path folder = scratch_folder(resources, neighbours * sizes.vectors);
  spill->make_store = [folder](Index bytes) { return std::make_shared<FileStore>(folder, bytes); };
  return stay("in " + folder.string(), static_cast<Index>(space(folder).available / 2) / neighbours);
}

std::shared_ptr<Store> make_scratch(const Device& device, const ResourceOptions& resources, Index bytes) {
  // On the CPU the budget is for the slabs, so the host has room only where none was stated.
  const bool is_cpu = device.kind() == DeviceKind::cpu;
  const Index room = is_cpu ? (resources.memory ? 0 : free_host_memory() / 6) : free_host_memory() / 2;
  if (bytes <= room) return make_host_store(bytes);
  return std::make_shared<FileStore>(scratch_folder(resources, bytes), bytes);
}

Projector projector_for(Method method, const Device& device, const Geometry& geometry, Precision precision) {
  const bool sweeps = method == Method::sirt || method == Method::sart || method == Method::asd_pocs;
  return {device, geometry, precision, sweeps ? RayShares(geometry) : RayShares()};
}

}  // namespace tomolith
