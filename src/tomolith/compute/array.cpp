#include "tomolith/compute/array.hpp"

#include <fmt/format.h>

#include <cstring>

#include "tomolith/compute/backend.hpp"
#include "tomolith/compute/pool.hpp"
#include "tomolith/compute/staging.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

/// From here on, several threads copying through pinned memory beat one plain transfer.
constexpr Index staged_bytes = Index{16} << 20;
constexpr Index piece_bytes = Index{1} << 20;

/// The whole pieces at the start of a large view, as frames. A small view has none.
template <class T>
View<T> staged_part(const View<T>& view) {
  return view.part(0, {view.size() < staged_bytes ? 0 : view.size() / piece_bytes, 1, piece_bytes});
}

Address advanced(Address address, Index bytes) { return {address.memory, address.offset + bytes}; }

}  // namespace

void* detail::allocate(const Device& device, Shape shape, Index element_size) {
  constexpr double most_bytes = 0x1p60;
  if (shape.z < 0 || shape.y < 0 || shape.x < 0)
    throw InputError(fmt::format("{} is not a shape", to_string(shape)));
  if (1.0 * shape.z * shape.y * shape.x * element_size > most_bytes) {
    throw MemoryError(fmt::format("no memory holds an array of {}", to_string(shape)));
  }
  return shape.size() == 0 ? nullptr : device.pool().take(shape.size() * element_size);
}

void detail::release(const Device& device, void* memory) noexcept {
  if (memory != nullptr) device.pool().give_back(memory);
}

void detail::require_part(Index first, Index count, Index size) {
  if (first < 0 || count < 0 || first + count > size) {
    throw InputError(fmt::format("{} elements from {} do not lie within an array of {}", count, first, size));
  }
}

void detail::upload(const void* from, const View<std::byte>& to) {
  const auto* host = static_cast<const std::byte*>(from);
  const View<std::byte> staged = staged_part(to);
  stream_in(staged, [host](Index first, Index count, std::byte* piece) {
    std::memcpy(piece, host + first * piece_bytes, count * piece_bytes);
  });
  if (const Index done = staged.size(); done < to.size()) {
    to.device().backend().upload(host + done, advanced(to.address(), done), to.size() - done);
  }
}

void detail::download(const View<const std::byte>& from, void* to) {
  auto* host = static_cast<std::byte*>(to);
  const View<const std::byte> staged = staged_part(from);
  stream_out(staged, [host](Index first, Index count, const std::byte* piece) {
    std::memcpy(host + first * piece_bytes, piece, count * piece_bytes);
  });
  if (const Index done = staged.size(); done < from.size()) {
    from.device().backend().download(advanced(from.address(), done), host + done, from.size() - done);
  }
}

void detail::copy(const View<const std::byte>& from, const View<std::byte>& to) {
  if (to.size() == 0) return;
  require_device(from.device(), to.device());
  to.device().backend().copy(from.address(), to.address(), to.size());
}

void stream_in(const View<std::byte>& to, const std::function<void(Index, Index, std::byte*)>& produce) {
  if (to.size() == 0) return;
  to.device().staging().run(to.shape(), to.device().threads(), [&](Index first, Index count, Lane* lane) {
    const View<std::byte> part = to.frames(first, count);
    produce(first, count, lane != nullptr ? lane->host.get() : part.data());
    if (lane != nullptr) lane->queue->upload(lane->host.get(), part.address(), part.size());
  });
}

void stream_out(const View<const std::byte>& from,
                const std::function<void(Index, Index, const std::byte*)>& consume) {
  if (from.size() == 0) return;
  from.device().staging().run(from.shape(), from.device().threads(),
                              [&](Index first, Index count, Lane* lane) {
                                const View<const std::byte> part = from.frames(first, count);
                                if (lane != nullptr)
                                  lane->queue->download(part.address(), lane->host.get(), part.size());
                                consume(first, count, lane != nullptr ? lane->host.get() : part.data());
                              });
}

}  // namespace tomolith
