#include "tomolith/align/arap/batch.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace tomolith::arap {
namespace {

/// The planes of the storage. The host fills those before the angles.
enum Plane { active_plane, rest_plane, moves_plane = 3, angles_plane = 5, rotations_plane, plane_count = 8 };

}  // namespace

Batch::Box Batch::box_round_masks(const ArapMeshes& meshes, Index first, Index count) {
  if (meshes.mask.empty()) return {0, 0, meshes.rows, meshes.columns};
  Index top = meshes.rows - 1;
  Index left = meshes.columns - 1;
  Index bottom = 0;
  Index right = 0;
  for (Index mesh = first; mesh < first + count; ++mesh) {
    const std::span<const std::uint8_t> mask = part_for(mesh, meshes.mask, meshes.rows * meshes.columns);
    for (Index row = 0; row < meshes.rows; ++row) {
      const std::span<const std::uint8_t> line = mask.subspan(row * meshes.columns, meshes.columns);
      const Index begin = std::ranges::find_if(line, std::identity()) - line.begin();
      if (begin == meshes.columns) continue;
      top = std::min(top, row);
      bottom = std::max(bottom, row + 1);
      left = std::min(left, begin);
      right = std::max<Index>(right, line.rend() - std::find_if(line.rbegin(), line.rend(), std::identity()));
    }
  }
  return {top, left, std::max<Index>(bottom - top, 1), std::max<Index>(right - left, 1)};
}

Batch::Batch(const Device& where, const ArapMeshes& meshes, Index first, Index count, double stiffness,
             bool fit_rigidly, ArapResult& result)
    : meshes_(meshes),
      result_(result),
      first_(first),
      box_(box_round_masks(meshes, first, count)),
      device(where),
      grid({count, box_.rows, box_.columns}),
      noise(count) {
  storage_ = zero_planes(device, grid, plane_count);
  mesh = grid.planes(storage_, active_plane);
  unknowns = storage_.part(moves_plane * grid.plane, grid.storage(3));
  moves = grid.planes(storage_, moves_plane);
  angles = grid.planes(storage_, angles_plane);
  rotations = grid.planes(storage_, rotations_plane);

  std::vector<Index> first_pins(count + 1);
  for (Index k = 0; k < count; ++k) first_pins[k + 1] = first_pins[k] + std::ssize(meshes.pins[first + k]);
  host_pins.resize(first_pins.back());
  host_planes_ = Array<float>(device.kind() == DeviceKind::cpu ? device : Device::cpu(device.threads()),
                              {1, angles_plane, grid.plane});
  fill(host_planes_, 0);
  std::vector<std::vector<dialect::PinnedNode>> lists(count);
  device.parallel_for(count, [&](Index k) {
    const Pieces pieces(meshes, first + k);
    std::vector<double> squares(meshes.rows);
    for_each_part(device, meshes.rows, meshes.columns,
                  [&](Index row) { squares[row] = place_row(k, row, pieces, fit_rigidly); });
    noise[k] = std::accumulate(squares.begin(), squares.end(), 0.0) *
               std::pow(std::numeric_limits<float>::epsilon() / 4, 2);
    lists[k] = place_pins(k, pieces, first_pins[k], stiffness);
  });
  std::vector<dialect::PinnedNode> nodes;
  nodes.reserve(
      std::transform_reduce(lists.begin(), lists.end(), std::size_t{0}, std::plus(), std::ranges::size));
  for (const auto& list : lists) nodes.insert(nodes.end(), list.begin(), list.end());

  upload(host_planes_.data(), mesh.part(0, host_planes_.shape()));
  pins = to_device(device, host_pins);
  pinned_nodes = to_device(device, nodes);
}

double Batch::place_row(Index number, Index row, const Pieces& pieces, bool fit_rigidly) {
  const Index size = result_.shape.frame_size();
  const std::span<const float> start = part_for(first_ + number, meshes_.start, 2 * size);
  float* const positions = &result_.positions[2 * size * (first_ + number)];
  const auto store = [](float* to, Index step, Complex value) {
    to[0] = static_cast<float>(value.real());
    to[step] = static_cast<float>(value.imag());
  };
  double squares = 0;
  for (Index column = 0, node = row * meshes_.columns; column < meshes_.columns; ++column, ++node) {
    const Complex rest = pieces.rest(row, column);
    const Piece* piece = pieces.at(row, column);
    const bool is_solved = piece != nullptr && piece->needs_solver();
    const Complex shift = is_solved ? pieces.drift() : piece != nullptr ? piece->shift : 0;
    store(positions + 2 * node, 1, rest + shift);
    if (!is_solved) continue;
    Complex move = fit_rigidly ? (piece->rotation - 1.0) * rest + piece->shift : 0;
    if (!start.empty()) move = Complex(start[2 * node], start[2 * node + 1]) - rest;
    // A move that all nodes share would only take digits from the others.
    move -= shift;
    float* const to = host_planes_.data() + grid.at(number, row - box_.top, column - box_.left);
    *to = 1;
    store(to + rest_plane * grid.plane, grid.plane, rest);
    store(to + moves_plane * grid.plane, grid.plane, move);
    squares += std::norm(move);
  }
  return squares;
}

std::vector<dialect::PinnedNode> Batch::place_pins(Index number, const Pieces& pieces, Index first_pin,
                                                   double stiffness) {
  // A counting sort. The cell of a pin at the edge of the box may begin before the box.
  const Index lead = grid.pitch + 1;
  const Index origin = grid.at(number, 0, 0) - lead;
  const auto cell_of = [&](const Hold& hold) {
    return grid.at(number, hold.row - box_.top, hold.column - box_.left);
  };
  std::vector<int> starts(lead + grid.stride + 2);
  starts[0] = static_cast<int>(first_pin);
  for (const Hold& hold : pieces.holds()) ++starts[cell_of(hold) - origin + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const Hold& hold : pieces.holds()) {
    const Complex goal = hold.target - hold.rest - pieces.drift();
    dialect::MeshPin& pin = host_pins[starts[cell_of(hold) - origin + 1]++];
    pin = {{},
           static_cast<float>(goal.real()),
           static_cast<float>(goal.imag()),
           static_cast<float>(std::sqrt(std::min(stiffness * hold.weight, most_stiffness))),
           static_cast<int>(cell_of(hold))};
    std::ranges::transform(hold.shares, pin.shares, [](double share) { return static_cast<float>(share); });
  }
  // The pins that were left out stay in the list, in order and without effect.
  std::fill(host_pins.begin() + starts.back(),
            host_pins.begin() + first_pin + std::ssize(meshes_.pins[first_ + number]),
            dialect::MeshPin{.cell = static_cast<int>(grid.at(number, grid.nodes.y - 1, grid.nodes.x - 1))});

  std::vector<dialect::PinnedNode> nodes;
  for (Index k = lead; k < lead + grid.stride; ++k) {
    const dialect::PinnedNode at{static_cast<int>(origin + k), starts[k - lead], starts[k - lead + 2],
                                 starts[k - 1], starts[k + 1]};
    if ((at.above < at.above_end || at.below < at.below_end) && is_active(at.node)) nodes.push_back(at);
  }
  return nodes;
}

void Batch::deliver() {
  float* const solved = host_planes_.data() + rest_plane * grid.plane;
  download(moves.part(0, {1, 3, grid.plane}), solved);
  for_each_part(device, grid.nodes.z * box_.rows, box_.columns, [&](Index line) {
    const auto [number, row] = std::div(line, box_.rows);
    Index node = ((first_ + number) * meshes_.rows + box_.top + row) * meshes_.columns + box_.left;
    for (Index i = grid.at(number, row, 0); i < grid.at(number, row, box_.columns); ++i, ++node) {
      if (!is_active(i)) continue;
      result_.positions[2 * node] += solved[i];
      result_.positions[2 * node + 1] += solved[i + grid.plane];
      result_.angles[node] = solved[i + 2 * grid.plane];
    }
  });
}

}  // namespace tomolith::arap
