#include "tomolith/tasks/tem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/core/statistics.hpp"
#include "tomolith/correct/dose.hpp"
#include "tomolith/correct/flat_field.hpp"
#include "tomolith/tasks/placement.hpp"
#include "tomolith/tasks/stored_stack.hpp"

namespace tomolith {
namespace {

/// A view with less than this share of its neighbours' counts is dark.
constexpr double dark_share = 0.3;

/// The mean and the deviation of the finite samples in up to 128 rows.
std::array<double, 2> moments(const Reader& projections, Index view) {
  constexpr Index bands = 16;
  constexpr Index band_rows = 8;
  const Shape shape = projections.info().shape;
  const Index step = std::max(band_rows, shape.y / bands);
  std::vector<float> samples;
  for (Index first = (step - band_rows) / 2; first < shape.y; first += step) {
    const Range rows{first, std::min(first + band_rows, shape.y)};
    const Index count = rows.size() * shape.x;
    samples.resize(samples.size() + count);
    projections.read_float({&view, 1}, rows, {0, shape.x}, std::span(samples).last(count).data());
  }
  std::erase_if(samples, [](float value) { return !std::isfinite(value); });
  const double count = std::max(1.0, static_cast<double>(samples.size()));
  double sum = 0;
  double squares = 0;
  for (const double value : samples) sum += value;
  for (const double value : samples) squares += (value - sum / count) * (value - sum / count);
  return {sum / count, std::sqrt(squares / count)};
}

/// At the end of each view.
std::vector<double> total_doses(const Metadata& metadata, Dose dose) {
  if (!dose.per_view) {
    if (metadata.prior_doses.size() < 2)
      throw InputError("--dose-per-view file needs an .mdoc that gives the doses; give the number instead");
    std::vector<double> sorted = metadata.prior_doses;
    std::ranges::sort(sorted);
    sorted.push_back(2 * sorted.back() - sorted[sorted.size() - 2]);
    std::vector<double> totals = metadata.prior_doses;
    for (double& total : totals) total = *std::upper_bound(sorted.begin(), sorted.end() - 1, total);
    return totals;
  }
  const std::vector<double>& angles = metadata.angles;
  std::vector<Index> order = metadata.acquisition_order;
  if (order.empty() && (std::ranges::is_sorted(angles) || std::ranges::is_sorted(angles, std::greater()))) {
    throw InputError(
        "--dose-per-view needs the order in which the views were taken, and these are sorted by angle; give "
        "--mdoc");
  }
  if (order.empty()) order = Range{0, std::ssize(angles)}.indices();
  std::vector<double> totals(order.size());
  std::ranges::transform(order, totals.begin(),
                         [&](Index place) { return static_cast<double>(place + 1) * *dose.per_view; });
  return totals;
}

}  // namespace

TemLevels::TemLevels(const Reader& projections, const std::vector<double>& angles, bool invert,
                     Monitor& monitor) {
  const Index count = projections.info().shape.z;
  std::vector<double> means(count);
  std::vector<double> deviations(count);
  for (Index view = 0; view < count; ++view) {
    monitor.check();
    std::tie(means[view], deviations[view]) = std::tuple_cat(moments(projections, view));
  }
  // Even a sixteenth of an electron in each pixel passes.
  const bool are_counts = median(means) > median(deviations) / 4;
  const std::vector<double>& levels = are_counts ? means : deviations;
  const std::vector<double> usual =
      local_medians(levels, angles.empty() ? std::vector<double>(count) : angles);
  for (Index view = 0; view < count; ++view) {
    offsets.push_back(invert ? -means[view] : means[view]);
    gains.push_back(levels[view] > 0 ? 1 / levels[view] : 0);
    if (levels[view] < dark_share * usual[view]) dark_views.push_back(view);
  }
  monitor.note(are_counts ? "each view divided by its mean" : "each view scaled to a deviation of 1");
}

Codec<Dose> dose_codec() {
  const Codec<double> number = codec::positive(1e4);
  return {"E|file",
          [number](std::string_view text) { return text == "file" ? Dose{} : Dose{number.parse(text)}; },
          [number](Dose dose) { return dose.per_view ? number.format(*dose.per_view) : "file"; }};
}

std::shared_ptr<const Reader> weigh_by_dose(const Scan& scan, Dose dose, const ResourceOptions& resources,
                                            Monitor& monitor) {
  if (scan.metadata.values != Values::tem) throw InputError("--dose-per-view applies only to --values tem");
  if (!scan.metadata.pixel_size)
    throw InputError("--dose-per-view needs the pixel size, which the scan does not give; add --pixel-size");
  const std::vector<double> doses = total_doses(scan.metadata, dose);
  const Shape shape = scan.projections->info().shape;
  const Device device = Device::open(resources.each_device().front());
  const Array<float> raw(device, {1, shape.y, shape.x});
  const Array<float> frame(device, raw.shape());
  resources.require(device, "view", 8 * frame.bytes());
  const std::shared_ptr<Store> store = make_scratch(device, resources, shape.z * frame.bytes());
  const DoseFilter filter(device, shape, *scan.metadata.pixel_size);
  const Index row_bytes = shape.x * Index{sizeof(float)};
  const Interruptible scope(monitor);
  for (Index view = 0; view < shape.z; ++view) {
    // As frames of one row, so that many threads share a view.
    stream_in(raw.part(0, {shape.y, 1, shape.x}).as<std::byte>(),
              [&](Index first, Index count, std::byte* host) {
                scan.projections->read_float({&view, 1}, {first, first + count}, {0, shape.x},
                                             reinterpret_cast<float*>(host));
              });
    // One pixel that is not finite would spread over the whole view.
    correct_projections({raw.as<const std::byte>(), DataType::float32}, Values::linear, false, {}, {}, frame);
    filter.run(frame, doses[view]);
    save_rows(*store, {shape.z, shape.y, row_bytes}, view, 0, frame.as<const std::byte>());
  }
  monitor.note(fmt::format("views weighted by doses up to {:.4g} electrons per square Angstrom",
                           std::ranges::max(doses)));
  return stored_stack({shape}, store);
}

}  // namespace tomolith
