#include <bit>

#include "tomolith/align/corners/search.hpp"
#include "tomolith/align/corners/sort.kernel.hpp"

namespace tomolith::corners {
namespace {

using namespace dialect;

/// The keys that each work-group of a launch found.
struct Lists {
  Lists(const Device& device, Shape its_groups, int its_pitch)
      : groups(its_groups),
        pitch(its_pitch),
        keys(device, {1, groups.size(), pitch}),
        counts(device, {1, 1, groups.size()}) {}

  Shape groups;
  int pitch;
  Array<Index> keys;
  Array<int> counts;
};

Index tile_memory(const Susan& susan) {
  return susan_pixels_at + (susan_tile_height + 2 * (susan.radius - 1)) * susan_pitch;
}

Lists best_of_cells(const Lists& tiles, const Susan& susan, int cell) {
  const Device& device = tiles.keys.device();
  const Index cells = divide_up(susan.width, cell) * divide_up(susan.height, cell);
  Lists best(device, {tiles.groups.z, 1, divide_up(cells, group_size)}, group_size);
  launch_groups(device, kernels::susan_list_cells, best.groups, susan_places_at, susan, tiles.groups, cell,
                tiles.keys, tiles.counts, best.keys, best.counts);
  return best;
}

Peaks sorted(const Lists& lists) {
  const Device& device = lists.keys.device();
  const auto count = static_cast<int>(lists.groups.size());
  const Array<int> starts(device, {1, 1, count});
  Peaks peaks{.starts_on_device = Array<int>(device, {1, 1, lists.groups.z + 1})};
  launch_groups(device, kernels::susan_place_lists, {1, 1, divide_up(count + 1, group_size)}, susan_places_at,
                lists.counts, count, static_cast<int>(lists.groups.frame_size()), starts,
                peaks.starts_on_device);
  peaks.starts = to_host(peaks.starts_on_device);

  const int total = peaks.starts.back();
  const Index runs = divide_up(total + 1, group_size);
  peaks.keys = Array<Index>(device, {1, runs, group_size});  // Longer rows would give a lane several keys.
  Array<Index> merged(device, peaks.keys.shape());
  launch_groups(device, kernels::sort_joined_lists, {1, 1, runs}, group_size, lists.keys, lists.pitch, starts,
                count, total, peaks.keys);
  for (std::uint64_t run = group_size; std::cmp_less(run, total); run *= sort_ways) {
    launch(device, kernels::merge_runs, merged.shape(), peaks.keys, total, std::countr_zero(run), merged);
    std::swap(peaks.keys, merged);
  }
  return peaks;
}

}  // namespace

Shape tiles_of(Shape images, Index edge) {
  return {images.z, divide_up(images.y - 2 * edge - 2, susan_step_y),
          divide_up(images.x - 2 * edge - 2, susan_step_x)};
}

Peaks search_tiles(const View<const float>& images, const Susan& susan, std::optional<int> cell) {
  const Lists lists(images.device(), tiles_of(images.shape(), susan.edge), susan_list_size);
  launch_groups(images.device(), kernels::susan_list_peaks, lists.groups, tile_memory(susan), images, susan,
                lists.keys, lists.counts);
  return cell ? sorted(best_of_cells(lists, susan, *cell)) : sorted(lists);
}

void respond_in_tiles(const View<const float>& images, const Susan& susan, const View<float>& response) {
  const Shape shape = images.shape();
  launch_groups(images.device(), kernels::susan_write_response,
                {shape.z, divide_up(shape.y, susan_tile_height), divide_up(shape.x, susan_tile_width)},
                tile_memory(susan), images, susan, response);
}

}  // namespace tomolith::corners
