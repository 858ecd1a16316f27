#include "tomolith/linalg/spill.hpp"

#include <cstring>

#include "tomolith/compute/host_memory.hpp"

namespace tomolith {
void HostStore::read(Index offset, Index count, std::byte* out) const {
  std::memcpy(out, memory_.get() + offset, count);
}

void HostStore::write(Index offset, Index count, const std::byte* in) {
  std::memcpy(memory_.get() + offset, in, count);
}

std::shared_ptr<Store> make_host_store(Index bytes) {
  return std::make_shared<HostStore>(allocate_shared_host(bytes));
}

void load_rows(const Store& store, Shape shape, Index z, Index y, const View<std::byte>& part) {
  const Index bytes = part.shape().frame_size();
  stream_in(part, [&](Index first, Index count, std::byte* host) {
    for (Index i = 0; i < count; ++i)
      store.read(((z + first + i) * shape.y + y) * shape.x, bytes, host + i * bytes);
  });
}

void save_rows(Store& store, Shape shape, Index z, Index y, const View<const std::byte>& part) {
  const Index bytes = part.shape().frame_size();
  stream_out(part, [&](Index first, Index count, const std::byte* host) {
    for (Index i = 0; i < count; ++i)
      store.write(((z + first + i) * shape.y + y) * shape.x, bytes, host + i * bytes);
  });
}

}  // namespace tomolith
