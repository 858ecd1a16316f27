#include "tomolith/tomo/rays/passes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tomolith/compute/build.hpp"
#include "tomolith/tomo/rays/strips.kernel.hpp"
#include "tomolith/tomo/rays/tiles.kernel.hpp"
#include "tomolith/tomo/tuned/cuda_rays.hpp"
#include "tomolith/tomo/tuned/simd_rays.hpp"

namespace tomolith::rays {
namespace {

using dialect::group_size;
using dialect::Packing;
using dialect::RayPass;
using dialect::Term;
using dialect::TileShape;

bool is_cpu(const Device& device) { return device.kind() == DeviceKind::cpu; }

[[maybe_unused]] bool is_cuda(const Device& device) { return device.kind() == DeviceKind::cuda; }

/// Shorter strips leave most lanes idle.
bool fills_strips(const Device& device, Index outputs) { return outputs >= (is_cpu(device) ? 4 : 20); }

Packing packing_of(const Device& device, Index lines, Index samples, double reach) {
  const Index line_border = static_cast<Index>(std::ceil(2 * reach)) + 1;
  const Index sample_border = line_border + (is_cpu(device) ? simd_border : 0);
  // An odd number of 32-byte sectors keeps neighbouring lines in different banks and sets of the caches.
  const Index pitch = round_up(samples + 2 * sample_border - 8, 16) + 8;
  return {(lines + 2 * line_border) * pitch, static_cast<int>(pitch),       static_cast<int>(lines),
          static_cast<int>(samples),         static_cast<int>(line_border), static_cast<int>(sample_border)};
}

View<float> packed_in(Array<std::byte>& workspace, const Device& device, const Packing& packing,
                      Index frames) {
  return workspace.reserve(device, {frames, 1, packing.frame * Index{sizeof(float)}}).as<float>();
}

Index largest_chunk(const Device& device) { return is_cpu(device) ? 32 : 64; }

/// Kernels index a chunk with 32 bits. This is 0 for a frame that is too large for that.
Index packed_frames(const Device& device, const Packing& packing, Index count) {
  return std::min(chunk_size(device, count), (Index{1} << 32) / packing.frame);
}

void run_strips(int mode, const RayPass& pass, const View<const Term>& terms, const View<const float>& packed,
                const View<float>& out) {
  const Device& device = terms.device();
  if (is_cpu(device)) return simd_strips(device, mode, pass, terms.data(), packed.data(), out.data());
  using namespace kernels;
  const bool projects = mode == dialect::strips_project;
  const Index outputs = dialect::strip_outputs(mode, pass);
  const bool is_long = 7 * round_up(outputs, 128) <= 8 * round_up(outputs, 64);
  const auto& kernel = [&]() -> const auto& {
    if (mode == dialect::strips_adjoint) return is_long ? adjoint_long_strips : adjoint_short_strips;
    if (mode == dialect::strips_interpolate)
      return is_long ? interpolate_long_strips : interpolate_short_strips;
    if (mode == dialect::strips_oblique) return is_long ? oblique_long_strips : oblique_short_strips;
    if (pass.widened != 0) return is_long ? project_widened_long_strips : project_widened_short_strips;
    return is_long ? project_long_strips : project_short_strips;
  }();
  const Shape groups{divide_up(outputs, is_long ? 128 : 64),
                     divide_up(projects ? pass.terms : pass.volume.c, dialect::warp_strips),
                     divide_up(projects ? pass.columns : pass.volume.a, dialect::warp_strips)};
  launch_groups(device, kernel, groups, group_size, pass, terms, packed, out);
}

/// The least power of two that holds `count`, but at most `most`.
int fitted(int count, int most) {
  return std::min(static_cast<int>(std::bit_ceil(static_cast<unsigned>(count))), most);
}

void project_tiles(const RayPass& pass, bool are_alike, const View<const Term>& terms,
                   const View<const float>& packed, const View<float>& data) {
  const Device& device = terms.device();
  TileShape tile{.y = fitted(pass.rows, 16), .z = are_alike ? 2 : 1};
  tile.x = group_size / (tile.y * tile.z);
  Shape groups{divide_up(pass.rows, tile.y), divide_up(pass.terms, tile.z), divide_up(pass.columns, tile.x)};
  if (!are_alike) std::swap(groups.z, groups.y);
  if (is_cpu(device))
    return simd_project_tiles(device, groups, pass, tile, terms.data(), packed.data(), data.data());
  launch_groups(device, kernels::project_tiles, groups, 1, pass, tile, terms, packed, data);
}

void adjoint_tiles(const RayPass& pass, const View<const Term>& terms, const View<const float>& packed,
                   const View<float>& volume) {
  const Device& device = terms.device();
  if (is_cpu(device)) return simd_adjoint_tiles(device, pass, terms.data(), packed.data(), volume.data());
  TileShape tile{.x = 8, .y = fitted((pass.volume.b + 1) / 2, 8)};
  tile.z = group_size / (tile.x * tile.y);
  const Shape groups{divide_up(pass.volume.c, tile.z), divide_up(pass.volume.b, 2 * tile.y),
                     divide_up(pass.volume.a, 2 * tile.x)};

  launch_groups(device, kernels::adjoint_tiles, groups, pass.terms, pass, tile, terms, packed, volume);
}

}  // namespace

Passes::Passes(const Device& device, const Sweep& sweep, Shape data, Precision precision)
    : Passes(device, sweep, data, precision, false) {}

Passes::Passes(const Device& device, const Geometry& geometry, Precision precision)
    : Passes(device, sweep_across(geometry, Axis::y), geometry.projection_shape(), precision, true) {}

Passes::Passes(const Device& device, const Sweep& sweep, Shape data, Precision precision,
               [[maybe_unused]] bool interpolates)
    : pass_{.volume = sweep.volume,
            .columns = static_cast<int>(data.x),
            .rows = static_cast<int>(data.y),
            .terms = static_cast<int>(sweep.terms.size())},
      terms_(to_device(device, sweep.terms)),
      precision_(precision),
      is_upright_(is_upright(sweep)),
      are_alike_(neighbours_are_alike(sweep)) {
  for (const Term& term : sweep.terms) reach_ = std::max<double>({reach_, term.reach_a, term.reach_b});
  pass_.widened = reach_ > 1 ? 1 : 0;
  if constexpr (has_cuda)
    fits_windows_ = interpolates && is_cuda(device) && precision != Precision::reference &&
                    fits_windows(pass_, sweep.terms);
}

void Passes::project(const View<const float>& volume, const View<float>& data,
                     Array<std::byte>& workspace) const {
  const Device& device = terms_.device();
  RayPass pass = pass_;
  pass.packing = packing_of(device, pass.volume.a, pass.volume.b, reach_);
  const int chunk = static_cast<int>(packed_frames(device, pass.packing, pass.volume.c));
  if (precision_ == Precision::reference || chunk == 0)
    return launch(device, kernels::project_element, {pass.terms, pass.rows, pass.columns}, pass, terms_,
                  volume, data);
  const View<float> packed = packed_in(workspace, device, pass.packing, chunk);
  const int plane_run = pass.volume.step_c == 1 ? int{dialect::packing_run} : 1;
  for (; pass.first_plane < pass.volume.c; pass.first_plane += chunk) {
    pass.planes = std::min(chunk, pass.volume.c - pass.first_plane);
    launch(device, kernels::pack_planes,
           {divide_up(pass.planes, plane_run),
            divide_up(pass.packing.frame / pass.packing.pitch, dialect::packing_run / plane_run),
            pass.packing.pitch},
           pass, plane_run, volume, packed);
    // A work-group has a warp for each of several terms.
    if (is_upright_ && fills_strips(device, pass.rows) &&
        (is_cpu(device) || pass.terms >= dialect::warp_strips - 1)) {
      run_strips(dialect::strips_project, pass, terms_, packed, data);
    } else {
      project_tiles(pass, are_alike_, terms_, packed, data);
    }
  }
}

bool Passes::packs_views() const {
  const Device& device = terms_.device();
  return precision_ != Precision::reference &&
         packed_frames(device, packing_of(device, pass_.columns, pass_.rows, 1), 1) > 0;
}

template <class Add>
void Passes::add_views(RayPass pass, const View<const Term>& terms, bool with_gain,
                       const View<const float>& data, Array<std::byte>& workspace, Add add) const {
  const Device& device = terms_.device();
  pass.packing = packing_of(device, pass.columns, pass.rows, 1);
  const Index chunk = packed_frames(device, pass.packing, terms.size());
  const View<float> packed = packed_in(workspace, device, pass.packing, chunk);
  for (Index first = 0; first < terms.size(); first += chunk) {
    pass.terms = static_cast<int>(std::min(chunk, terms.size() - first));
    const View<const Term> some = terms.part(first, {1, 1, pass.terms});
    launch(device, kernels::pack_views,
           {pass.terms, divide_up(pass.packing.frame / pass.packing.pitch, dialect::packing_run),
            pass.packing.pitch},
           pass, some, with_gain ? 1 : 0, with_gain ? data : data.frames(first, pass.terms), packed);
    add(pass, some, packed);
  }
}

void Passes::adjoint(const View<const float>& data, const View<float>& volume,
                     Array<std::byte>& workspace) const {
  const Device& device = terms_.device();
  if (!packs_views())
    return launch(device, kernels::adjoint_element, {pass_.volume.c, pass_.volume.b, pass_.volume.a}, pass_,
                  terms_, data, volume);
  add_views(
      pass_, terms_, true, data, workspace,
      [&](const RayPass& pass, const View<const Term>& terms, const View<float>& packed) {
        if constexpr (has_cuda) {
          if (is_cuda(device) && precision_ == Precision::fast && cuda_adjoint(pass, terms, packed, volume))
            return;
        }
        if (is_upright_ && fills_strips(device, pass.volume.b)) {
          run_strips(dialect::strips_adjoint, pass, terms, packed, volume);
        } else {
          adjoint_tiles(pass, terms, packed, volume);
        }
      });
}

void Passes::interpolate(Index first_view, const View<const float>& data, const dialect::Field& field,
                         const View<float>& volume, Array<std::byte>& workspace) const {
  const Device& device = terms_.device();
  RayPass whole = pass_;
  whole.field = field;
  whole.terms = static_cast<int>(data.shape().z);
  const View<const Term> views = terms_.part(first_view, {1, 1, whole.terms});
  if constexpr (has_cuda) {
    if (fits_windows_ && cuda_interpolate(whole, is_upright_, views, data, volume)) return;
  }
  if (!packs_views() || !fills_strips(device, 3 * volume.shape().z / 2))
    return launch(device, kernels::interpolate_element, volume.shape(), whole, views, data, volume);
  add_views(whole, views, false, data, workspace,
            [&](const RayPass& pass, const View<const Term>& terms, const View<float>& packed) {
              run_strips(is_upright_ ? dialect::strips_interpolate : dialect::strips_oblique, pass, terms,
                         packed, volume);
            });
}

void Passes::spread(const View<const float>& volume, Index first_view, const View<float>& data) const {
  launch(terms_.device(), kernels::spread_element, {pass_.terms, pass_.rows, pass_.columns}, pass_, terms_,
         static_cast<int>(first_view), volume, data);
}

Index chunk_size(const Device& device, Index count) {
  return divide_up(count, divide_up(count, largest_chunk(device)));
}

Index workspace_bytes(const Device& device, Shape input, double reach) {
  return std::min(input.z, largest_chunk(device)) * packing_of(device, input.y, input.x, reach).frame *
         Index{sizeof(float)};
}

}  // namespace tomolith::rays
