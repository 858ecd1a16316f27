#include "tomolith/linalg/exchange.hpp"

#include "tomolith/compute/elementwise.kernel.hpp"
#include "tomolith/core/ranks.hpp"

namespace tomolith {
namespace {

/// One array for each rank, on the device.
template <class T>
using Parcels = std::vector<Array<T>>;

/// Sends each parcel to its rank, and returns what came: `shape(r)` from rank `r`.
template <class T>
Parcels<T> post(Ranks& ranks, const Device& device, Parcels<T> out, const auto& shape) {
  const bool is_host = device.kind() == DeviceKind::cpu;
  Parcels<T> in(ranks.size());
  std::vector<std::vector<T>> leaving(ranks.size());
  std::vector<std::vector<T>> coming(ranks.size());
  Ranks::Sent sent(ranks.size());
  Ranks::Received received(ranks.size());
  for (Index r = 0; r < ranks.size(); ++r) {
    if (r == ranks.rank()) {
      in[r] = std::move(out[r]);
      continue;
    }
    in[r] = Array<T>(device, shape(r));
    if (!is_host) leaving[r] = to_host(out[r]), coming[r].resize(in[r].size());
    sent[r] = std::as_bytes(std::span(is_host ? out[r].data() : leaving[r].data(), out[r].size()));
    received[r] = std::as_writable_bytes(std::span(is_host ? in[r].data() : coming[r].data(), in[r].size()));
  }
  ranks.exchange(sent, received);
  for (Index r = 0; r < ranks.size(); ++r) {
    if (!coming[r].empty()) upload(coming[r].data(), in[r]);
  }
  return in;
}

/// The `box` out of `part`, which lies at `place`.
template <class T>
Array<T> cut(const View<const T>& part, const Box& place, const Box& box) {
  Array<T> parcel(part.device(), box.shape);
  launch(part.device(), kernels::copy_box<T>, box.shape, part, part.shape(), box.within(place), parcel,
         box.shape, {});
  return parcel;
}

}  // namespace

template <class T>
void fetch_shared(const Input<T>& from, Shape corner, const View<T>& part) {
  const Share& share = *from.share();
  const Device& device = part.device();
  const Box place{corner, part.shape()};
  Parcels<T> out;
  for (const Box& wanted : share.ranks.gather(place)) {
    const Box box = wanted.overlap(share.own());
    const Shape start = box.within(share.own());
    from.local().read(start.z, start.y, out.emplace_back(device, box.shape));
  }
  const auto box_of = [&](Index rank) { return place.overlap(share.parts[rank]); };
  const Parcels<T> in = post(share.ranks, device, std::move(out), [&](Index r) { return box_of(r).shape; });
  for (Index rank = 0; rank < share.ranks.size(); ++rank) {
    const Box box = box_of(rank);
    launch(device, kernels::copy_box<T>, box.shape, in[rank], box.shape, {}, part, part.shape(),
           box.within(place));
  }
}

template <class T>
void write_shared(const Vector<T>& to, Shape corner, const View<const T>& part) {
  const Box place{corner, part.shape()};
  const Box box = place.overlap(to.share()->own());
  const Shape start = box.within(to.share()->own());
  to.local().write(start.z, start.y, cut(part, place, box));
}

template <class T>
void add_shared(const Vector<T>& to, Shape corner, const View<const T>& part) {
  const Share& share = *to.share();
  const Box place{corner, part.shape()};
  const std::vector<Box> offered = share.ranks.gather(place);
  Parcels<T> out;
  for (const Box& held : share.parts) out.push_back(cut(part, place, place.overlap(held)));
  const auto box_of = [&](Index rank) { return offered[rank].overlap(share.own()); };
  const Parcels<T> in =
      post(share.ranks, part.device(), std::move(out), [&](Index r) { return box_of(r).shape; });
  for (Index rank = 0; rank < share.ranks.size(); ++rank) {
    const Shape start = box_of(rank).within(share.own());
    to.local().add(start.z, start.y, in[rank]);
  }
}

template void fetch_shared(const Input<float>&, Shape, const View<float>&);
template void fetch_shared(const Input<double>&, Shape, const View<double>&);
template void write_shared(const Vector<float>&, Shape, const View<const float>&);
template void write_shared(const Vector<double>&, Shape, const View<const double>&);
template void add_shared(const Vector<float>&, Shape, const View<const float>&);
template void add_shared(const Vector<double>&, Shape, const View<const double>&);

}  // namespace tomolith
