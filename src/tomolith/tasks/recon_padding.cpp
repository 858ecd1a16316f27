#include "tomolith/tasks/recon_padding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "tomolith/tasks/scan_geometry.hpp"

namespace tomolith {
namespace {

constexpr Index most_views = 64;
constexpr Index edge_columns = 3;
/// An edge that is lower than this share of the peak shows noise or an uneven beam.
constexpr double least_edge = 0.15;
constexpr double least_padding = 0.05;
constexpr double most_padding = 0.5;

/// Whether the user or the file has said what the sample fills.
bool has_own_extent(const Metadata& scan, const ReconOptions& options) {
  const SolverFiles& files = options.files;
  return options.slab.thickness || scan.volume || !scan.poses.empty() ||
         scan.setup.lamino_angle.value_or(0) != 0 || !(files.start + files.truth + files.support).empty();
}

/// Each column's mean over some views and rows from all over the scan.
std::vector<double> mean_profile(const Sinograms& views, Selection selection, const Device& cpu,
                                 Monitor& monitor) {
  const Shape all = selection.shape();
  selection.views = taken_at(selection.views, Range{0, all.z, divide_up(all.z, most_views)}.indices());
  std::vector<Range> rows;
  for (const Index quarter : {1, 2, 3}) rows.push_back({quarter * all.y / 4, quarter * all.y / 4 + 1});
  const Array<float> lines(cpu, {std::ssize(selection.views), std::ssize(rows), all.x});
  views.load(selection, rows, lines, monitor);
  std::vector<double> profile(all.x);
  for (Index i = 0; i < lines.size(); ++i) profile[i % all.x] += lines.data()[i];
  return profile;
}

/// The most that keeps a cone's source outside the corners of the volume, in columns.
double room_for_margin(const Sinograms& views, double center, double reach) {
  const Pose pose = rays_of(views.scan().metadata, views.shape(), center).views().front();
  if (!pose.source) return INFINITY;
  return 0.9 * length(*pose.source - pose.pivot()) / pose.pitch() / std::numbers::sqrt2 - reach;
}

}  // namespace

// A uniform cylinder of radius R shows `sqrt(1 - (r / R)^2)` of its peak at the distance r from the axis.
std::optional<double> needed_padding(const Sinograms& views, const ReconOptions& options, Monitor& monitor) {
  const Metadata& scan = views.scan().metadata;
  const Selection selection(
      {options.selection.views, options.selection.exclude_views, {}, options.selection.columns},
      views.shape());
  const Index width = selection.columns.size();
  if (scan.values == Values::tem || has_own_extent(scan, options) || width < 4 * edge_columns) return {};
  PartMonitor quiet(monitor, 0, 0);
  const std::vector<double> profile =
      mean_profile(views, selection, Device::cpu(options.resources.threads), quiet);
  const auto edge_from = [&](const auto& first) {
    return std::accumulate(first, first + edge_columns, 0.0) / edge_columns;
  };

  // In a half acquisition, the nearer edge lies within the object anyway.
  const double left = *options.center.column - selection.columns.begin + 0.5;
  const double reach = std::max(left, width - left);
  const double edge = std::max(left > 0.8 * reach ? edge_from(profile.begin()) : 0,
                               width - left > 0.8 * reach ? edge_from(profile.rbegin()) : 0);
  const double share = edge / std::ranges::max(profile);
  if (edge <= 0 || share <= least_edge) return {};
  const double margin = reach / std::sqrt(1 - std::min(share * share, 0.99)) - reach;
  const double padding = std::min(std::clamp(margin / width, least_padding, most_padding),
                                  room_for_margin(views, *options.center.column, reach) / width);
  if (padding < 0.01) return {};
  const double rounded = std::floor(100 * padding + 1e-9) / 100;
  monitor.note(fmt::format("a padding of {}, since the object leaves the field", rounded));
  return rounded;
}

}  // namespace tomolith
