#include "tomolith/tomo/split.hpp"

#include <algorithm>
#include <future>
#include <map>

#include "tomolith/core/monitor.hpp"
#include "tomolith/core/ranks.hpp"
#include "tomolith/linalg/map.hpp"
#include "tomolith/tomo/gather.hpp"
#include "tomolith/tomo/row_map.hpp"

namespace tomolith {
namespace {

constexpr Index float_bytes = sizeof(float);
/// The working memory is cut into so many shares. A tile's rows take one, and so does a slab of the adjoint.
constexpr Index shares = 12;
/// A slab that is projected takes more: only two are held, and rays enter and leave a thin one for nothing.
constexpr Index forward_shares = 4;
/// Each of these both loads and saves, so that two keep both directions of the bus busy.
constexpr Index adjoint_stores = 2;
/// Where a share is less than one slice or view, the queues hold so many of those.
constexpr Index least_frames = 9;

/// The kernels for a cone take so many slices at a time, and waste the rest of the last such run.
constexpr Index strip_slices = 64;

using Buffer = std::shared_ptr<const Array<float>>;

Buffer buffer(const Device& queue, Shape shape) { return std::make_shared<Array<float>>(queue, shape); }

/// Passes each item through `load(i, queue)`, `compute(i, loaded)` and `store(i, computed, queue)`. One load,
/// the computation and `stores` stores run at once, each in a queue of its own.
void overlap(const Device& device, Index count, const auto& load, const auto& compute, Index stores,
             const auto& store) {
  Monitor& monitor = Interruptible::monitor();
  const auto start = [&](std::size_t number, const auto& step) {
    return std::async(std::launch::async, [queue = device.sibling(number), step, &monitor] {
      const Interruptible scope(monitor);
      Buffer result = step(queue);
      queue.finish();
      return result;
    });
  };
  const auto start_load = [&](Index i) {
    return start(0, [&load, i](const Device& queue) { return load(i, queue); });
  };
  device.finish();
  std::future<Buffer> loading = start_load(0);
  std::vector<std::future<Buffer>> storing(std::min(stores, count));
  for (Index i = 0; i < count; ++i) {
    monitor.check();
    const Buffer loaded = loading.get();
    if (i + 1 < count) loading = start_load(i + 1);
    const Buffer computed = compute(i, loaded);
    device.finish();
    if (i >= stores) storing[i % stores].get();
    storing[i % stores] = start(1 + i % stores, [&store, i, computed](const Device& queue) {
      store(i, computed, queue);
      return Buffer();
    });
  }
  for (std::future<Buffer>& last : storing) last.get();
}

/// The two products fill different queues' pools, and the budget has room for only one of them.
void trim_queues(const Device& device) {
  for (Index number = 0; number <= adjoint_stores; ++number) device.sibling(number).trim();
}

Grid slab_of(const Grid& grid, Range slices) {
  return grid.part(slices, {0, grid.shape.y}, {0, grid.shape.x});
}

/// The size of the fewest equal pieces, none above `most`, that `total` is cut into.
Index even_piece(Index total, Index most) {
  return divide_up(total, divide_up(total, std::max<Index>(1, most)));
}

}  // namespace

bool has_own_rows(const Geometry& geometry) {
  return geometry.is_level_parallel() && rows_are_slices(geometry);
}

SplitProjector::SplitProjector(std::shared_ptr<const Projector> whole, Placement placement)
    : Operator(whole->device(), whole->domain(), whole->range()),
      whole_(std::move(whole)),
      placement_(std::move(placement)),
      rows_are_own_(has_own_rows(whole_->geometry())) {
  if (placement_.ranks == nullptr) placement_.ranks = &Ranks::alone();
  Ranks& ranks = *placement_.ranks;
  placement_.spare_volumes = std::ranges::min(ranks.gather(placement_.spare_volumes));
  volume_ = Share::even(ranks, domain(), &Shape::z);
  data_ = Share::even(ranks, range(), &Shape::y);
  const Geometry& geometry = whole_->geometry();
  if (ranks.size() == 1) {
    own_rows_ = whole_;
  } else if (const Range rows = ranks.part(range().y); rows.size() > 0) {
    own_rows_ = whole_->relative(rows_are_own_ ? geometry.with_slices(rows.size()) : geometry.crop(rows, {}));
  }
  if (is_direct()) return;
  const Index share = placement_.working_bytes / (shares * float_bytes);
  adjoint_tiles_ = plan_tiles(share);
  forward_tiles_ = rows_are_own_ ? adjoint_tiles_ : plan_tiles(forward_shares * share);
}

auto SplitProjector::plan_tiles(Index voxels) const -> std::vector<Tile> {
  Ranks& ranks = *placement_.ranks;
  const Geometry& geometry = whole_->geometry();
  const Range own = ranks.part(domain().z);
  // Where rows travel between ranks, all take the same steps.
  const auto agreed = [&](Index value) {
    return rows_are_own_ ? value : std::ranges::min(ranks.gather(value));
  };
  const Index room = placement_.working_bytes / (shares * float_bytes);
  const Index most_slices = rows_are_own_ ? own.size() : ranks.part(domain().z, 0).size();
  if (most_slices == 0) return {};
  const Index slice = std::max(domain().frame_size(), rows_are_own_ ? range().z * range().x : 0);
  const Index most = std::min(voxels / slice, rows_are_own_ ? best_slice_count(device()) : most_slices);
  const bool is_rounded = !rows_are_own_ && most > strip_slices && most < most_slices;
  const Index height =
      agreed(is_rounded ? most / strip_slices * strip_slices : even_piece(most_slices, most));

  std::vector<Tile> tiles;
  std::map<Index, std::shared_ptr<const Projector>> by_height;
  for (Index first = 0; first < most_slices; first += height) {
    const Range slices{std::min(first, own.size()), std::min(first + height, own.size())};
    if (rows_are_own_) {
      auto& block = by_height[slices.size()];
      if (!block) block = whole_->relative(geometry.with_slices(slices.size()));
      tiles.push_back({slices, {0, range().z}, first, block});
      continue;
    }
    const Grid slab = slab_of(geometry.volume(), {own.begin + slices.begin, own.begin + slices.end});
    const auto rows_of = [&](const Geometry& views) {
      return slices.size() > 0 ? views.rows_reached(slab) : Range{0, 0};
    };
    const Index run =
        agreed(even_piece(range().z, room / std::max<Index>(1, rows_of(geometry).size() * range().x)));
    for (Index view = 0; view < range().z; view += run) {
      const Range views{view, std::min(view + run, range().z)};
      const Geometry some = geometry.take_views(views.indices());
      const Range rows = rows_of(some);
      tiles.push_back({slices, views, rows.begin,
                       rows.size() > 0 ? whole_->relative(some.crop(rows, {}).with_volume(slab)) : nullptr});
    }
  }
  return tiles;
}

Index SplitProjector::least_memory(const Device& device, const Geometry& geometry) {
  const Shape data = geometry.projection_shape();
  const Grid slice = slab_of(geometry.volume(), {0, 1});
  const bool by_rows = has_own_rows(geometry);
  const Geometry tile =
      by_rows ? geometry.with_slices(1) : geometry.take_views(std::array<Index, 1>{0}).with_volume(slice);
  return Projector::memory(device, tile) +
         least_frames * float_bytes * std::max(slice.shape.size(), (by_rows ? data.z : data.y) * data.x);
}

Vector<float> SplitProjector::new_volume() const { return {device(), domain(), placement_.spill, volume_}; }

Vector<float> SplitProjector::new_data() const { return {device(), range(), placement_.spill, data_}; }

void SplitProjector::multiply(const Vector<const float>& x, const Vector<float>& y) const {
  if (is_direct() && own_rows_) own_rows_->apply(x.local(), y.local());
  const std::vector<Tile>& tiles = forward_tiles_;
  if (tiles.empty()) return;
  if (!rows_are_own_) fill(y, 0);
  Buffer slab;
  overlap(
      device(), std::ssize(tiles),
      [&](Index i, const Device& queue) {
        if (const Tile& tile = tiles[i]; tile.views.begin == 0) {
          slab = buffer(queue, {tile.slices.size(), domain().y, domain().x});
          x.local().on(queue).read(tile.slices.begin, 0, *slab);
        }
        return slab;
      },
      [&](Index i, const Buffer& slices) {
        const Projector* block = tiles[i].block.get();
        const Buffer rows = buffer(device(), block != nullptr ? block->range() : Shape{});
        if (block != nullptr) block->apply(slices->on(device()), *rows);
        return rows;
      },
      1,
      [&](Index i, const Buffer& rows, const Device& queue) {
        const Tile& tile = tiles[i];
        if (rows_are_own_) return y.local().on(queue).write(0, tile.first_row, rows->on(queue));
        y.on(queue).add(tile.views.begin, tile.first_row, rows->on(queue));
      });
  slab.reset();
  trim_queues(device());
}

void SplitProjector::use_adjoint(const Vector<const float>& y, const Vector<float>& scratch,
                                 const PieceUse& use) const {
  if (is_direct() && own_rows_) own_rows_->use_adjoint(y.local(), scratch.local(), use);
  const std::vector<Tile>& tiles = adjoint_tiles_;
  if (tiles.empty()) return;
  const Vector<const float> data = rows_are_own_ ? y.local() : y;
  Buffer sum;
  overlap(
      device(), std::ssize(tiles),
      [&](Index i, const Device& queue) {
        const Tile& tile = tiles[i];
        const Buffer rows = buffer(queue, tile.block ? tile.block->range() : Shape{});
        data.on(queue).read(tile.views.begin, tile.first_row, *rows);
        return rows;
      },
      [&](Index i, const Buffer& rows) {
        const Tile& tile = tiles[i];
        const Buffer part = buffer(device(), {tile.slices.size(), domain().y, domain().x});
        tile.block ? tile.block->adjoint(rows->on(device()), *part) : fill<float>(*part, 0);
        tile.views.begin == 0 ? void(sum = part) : combine<float>(*sum, 1, *sum, 1, *part);
        return tile.views.end == range().z ? std::exchange(sum, nullptr) : nullptr;
      },
      adjoint_stores,
      [&](Index i, const Buffer& slab, const Device& queue) {
        if (!slab || slab->size() == 0) return;
        use(slab->on(queue), [&](const Vector<float>& whole) {
          const Range slices = tiles[i].slices;
          return (whole.shape() == domain() ? whole.frames(slices.begin, slices.size()) : whole).on(queue);
        });
      });
  trim_queues(device());
}

void SplitProjector::multiply_adjoint(const Vector<const float>& y, const Vector<float>& x) const {
  if (is_direct() && own_rows_) return own_rows_->adjoint(y.local(), x.local());
  use_adjoint(y, x, [&](const Vector<float>& piece, const Cut& cut) { cut(x).write(0, 0, piece.block()); });
}

Vector<float> SplitProjector::row_sums() const {
  return rows_are_own_ ? whole_->row_sums() : whole_->shares().row_sums(*this);
}

Vector<float> SplitProjector::column_sums() const {
  return rows_are_own_ ? whole_->column_sums() : whole_->shares().column_sums(*this);
}

Hints<float> SplitProjector::hints(const Spill* spill) const {
  Hints<float> hints = whole_->hints(spill);
  if (!volume_ && (rows_are_own_ || is_direct())) return hints;
  const Hints<float> own = own_rows_ ? own_rows_->hints(spill) : Hints<float>{};
  using In = Hints<float>::In;
  if (hints.precondition) {
    hints.precondition = [step = own.precondition](In in, double gain, double damping,
                                                   const Vector<float>& out) {
      if (step) step(in.local(), gain, damping, out.local());
    };
  }
  hints.invert = nullptr;
  if (rows_are_own_ && own.invert)
    hints.invert = [step = own.invert](In b, const Vector<float>& x) { step(b.local(), x.local()); };
  return hints;
}

std::vector<Operator::Subset> SplitProjector::deal(Index count) const {
  std::vector<Subset> subsets;
  for (const Subset& subset : whole_->split(count)) {
    const auto rows =
        std::make_shared<SplitProjector>(std::static_pointer_cast<const Projector>(subset.rows), placement_);
    subsets.push_back({rows, [take = subset.take, share = rows->data_](const Vector<const float>& b) {
                         return take(b.local()).shared_as(share);
                       }});
  }
  return subsets;
}

}  // namespace tomolith
