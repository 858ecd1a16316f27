// Stripes take all views of a row, and phase retrieval the rows round it. Where a slab holds neither, both
// are done first, in a pass each over a store.

#include <algorithm>

#include "tomolith/io/reader.hpp"
#include "tomolith/tasks/corrections.hpp"
#include "tomolith/tasks/placement.hpp"
#include "tomolith/tasks/stored_stack.hpp"

namespace tomolith {
namespace {

/// A stack of which only one region can be read.
class HeldRegion final : public io::FrameReader {
 public:
  HeldRegion(Shape whole, Region region, std::shared_ptr<const Reader> held)
      : FrameReader({{whole}, "corrected views"}),
        region_(std::move(region)),
        held_(std::move(held)),
        places_(whole.z, -1) {
    for (Index place = 0; const Index frame : region_.frames) places_[frame] = place++;
  }

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    const auto within = [](Range part, Range all) {
      return Range{part.begin - all.begin, part.end - all.begin};
    };
    held_->read(taken_at(places_, frames), within(rows, region_.rows), within(columns, region_.columns), out);
  }

  Region region_;
  std::shared_ptr<const Reader> held_;
  std::vector<Index> places_;
};

void retrieve_phase(const Vector<float>& views, const Paganin& paganin, const ResourceOptions& resources,
                    Monitor& monitor) {
  const Device& device = views.device();
  const Shape shape = views.shape();
  const auto batch_of = [&](Index count) { return Shape{count, shape.y, shape.x}; };
  const Index most = std::max(2 * device.threads(), (Index{1} << 20) / shape.frame_size());
  const Index count = resources.piece_size(device, shape.z, most, "view", [&](Index frames) {
    return batch_of(frames).size() * Index{sizeof(float)} + PhaseFilter::memory(batch_of(frames), paganin);
  });
  const PhaseFilter filter(device, batch_of(count), paganin);
  const Array<float> buffer(device, batch_of(count));
  for (Index first = 0; first < shape.z; first += count) {
    monitor.check();
    const View<float> batch = buffer.frames(0, std::min(count, shape.z - first));
    views.read(first, 0, batch);
    filter.run(batch);
    views.write(first, 0, batch);
  }
}

}  // namespace

Sinograms Sinograms::staged(const Selection& selection, Range rows, bool in_runs, const Device& device,
                            const ResourceOptions& resources, Repairs& repairs, Monitor& monitor) const {
  const std::optional<Paganin>& phase = corrections_->phase;
  if (!phase && (!in_runs || corrections_->stripes.mode == Rings::none)) return *this;
  const Shape detector = scan_.projections->info().shape;
  const Area area = grown(corrected_area(selection, rows), {0, phase ? phase->reach().y : 0, 0});
  Selection part = selection;
  part.rows = area[0], part.columns = area[1];
  part.row_bin = part.column_bin = 1;

  Corrections before = *corrections_;
  before.phase.reset();
  before.hardening.clear();
  Sinograms early = with_corrections(std::move(before));
  early.alignment_ = nullptr;
  std::shared_ptr<Store> store = make_scratch(device, resources, part.shape().size() * Index{sizeof(float)});
  const Vector<float> views(device, part.shape(), std::make_shared<Spill>(0, [&](Index) { return store; }));
  PartMonitor quiet(monitor, 0, 0);
  repairs += early.load(part, resources, views, quiet);
  if (phase) retrieve_phase(views, *phase, resources, quiet);
  device.trim();

  Sinograms late = with_corrections({.hardening = corrections_->hardening});
  late.scan_.projections = std::make_shared<HeldRegion>(detector, Region{part.views, area[0], area[1]},
                                                        stored_stack({part.shape()}, store));
  late.scan_.flats = late.scan_.darks = nullptr;
  late.values_ = Values::attenuation;
  late.invert_ = false;
  late.is_staged_ = true;
  return late;
}

}  // namespace tomolith
