#include "tomolith/linalg/spill.hpp"

#include <algorithm>

#include "tomolith/compute/backend.hpp"
#include "tomolith/linalg/pinned_store.hpp"

namespace tomolith {
namespace {

/// Shorter runs are gathered by threads, since each transfer costs about as much as this many bytes.
constexpr Index least_direct_bytes = Index{512} << 10;

/// Calls `move(host, frames)` for each run of `part` that is contiguous in a pinned store. False if the store
/// is not pinned, or the runs are too short.
template <class T>
bool move_directly(const Store& store, Shape shape, Index z, Index y, const View<T>& part, const auto& move) {
  const auto* pinned = dynamic_cast<const PinnedStore*>(&store);
  const Index run = part.shape().y == shape.y ? part.shape().z : 1;
  if (pinned == nullptr || part.size() == 0 || run * part.shape().frame_size() < least_direct_bytes)
    return false;
  for (Index i = 0; i < part.shape().z; i += run)
    move(pinned->data() + ((z + i) * shape.y + y) * shape.x, part.frames(i, run));
  return true;
}

}  // namespace

void HostStore::read(Index offset, Index count, std::byte* out) const {
  std::copy_n(memory_.get() + offset, count, out);
}

void HostStore::write(Index offset, Index count, const std::byte* in) {
  std::copy_n(in, count, memory_.get() + offset);
}

std::shared_ptr<Store> make_host_store(Index bytes) {
  return std::make_shared<HostStore>(allocate_shared_host(bytes));
}

std::shared_ptr<Store> PinnedStore::make(const Device& device, Index bytes) {
  PinnedMemory memory = bytes >= least_direct_bytes ? device.backend().allocate_pinned(bytes) : nullptr;
  return memory ? std::make_shared<PinnedStore>(std::move(memory)) : make_host_store(bytes);
}

void load_rows(const Store& store, Shape shape, Index z, Index y, const View<std::byte>& part) {
  const auto upload = [](const std::byte* host, const View<std::byte>& run) {
    run.device().backend().upload(host, run.address(), run.size());
  };
  if (move_directly(store, shape, z, y, part, upload)) return;
  const Index bytes = part.shape().frame_size();
  stream_in(part, [&](Index first, Index count, std::byte* host) {
    for (Index i = 0; i < count; ++i)
      store.read(((z + first + i) * shape.y + y) * shape.x, bytes, host + i * bytes);
  });
}

void save_rows(Store& store, Shape shape, Index z, Index y, const View<const std::byte>& part) {
  const auto download = [](std::byte* host, const View<const std::byte>& run) {
    run.device().backend().download(run.address(), host, run.size());
  };
  if (move_directly(store, shape, z, y, part, download)) return;
  const Index bytes = part.shape().frame_size();
  stream_out(part, [&](Index first, Index count, const std::byte* host) {
    for (Index i = 0; i < count; ++i)
      store.write(((z + first + i) * shape.y + y) * shape.x, bytes, host + i * bytes);
  });
}

}  // namespace tomolith
