#include "tomolith/align/arap/stiff_pins.hpp"

#include <algorithm>
#include <map>

#include "tomolith/align/arap/inverse.hpp"

namespace tomolith::arap {
namespace {

using dialect::MeshPin;
using Cells = std::vector<int>;

/// Lumping a softer pin than this costs only a few iterations.
constexpr float least_stiffness = 30;
/// A cluster of more cells is cut into square tiles.
constexpr Index most_cells = 100;
constexpr Index tile = 8;

/// The cells with a stiff pin between nodes, in order.
Cells stiff_cells(std::span<const MeshPin> pins) {
  Cells cells;
  for (const MeshPin& pin : pins) {
    if (pin.root * pin.root > least_stiffness && std::ranges::max(pin.shares) < 1 &&
        (cells.empty() || cells.back() != pin.cell))
      cells.push_back(pin.cell);
  }
  return cells;
}

/// Groups the cells that share corners.
std::vector<Cells> clusters_of(const Cells& cells, const Grid& grid) {
  std::vector<Cells> clusters;
  std::vector<bool> is_taken(cells.size());
  for (std::size_t seed = 0; seed < cells.size(); ++seed) {
    if (is_taken[seed]) continue;
    is_taken[seed] = true;
    Cells cluster{cells[seed]};
    for (std::size_t k = 0; k < cluster.size(); ++k) {
      for (const Index rows : {-1, 0, 1}) {
        const Index middle = cluster[k] + rows * grid.pitch;
        for (auto it = std::ranges::lower_bound(cells, middle - 1); it != cells.end() && *it <= middle + 1;
             ++it) {
          if (!is_taken[it - cells.begin()]) cluster.push_back(*it);
          is_taken[it - cells.begin()] = true;
        }
      }
    }
    const Index side = std::ssize(cluster) > most_cells ? tile : grid.stride;
    std::map<std::pair<Index, Index>, Cells> tiles;
    for (const int cell : cluster) {
      const Index place = cell % grid.stride;
      tiles[{place / grid.pitch / side, place % grid.pitch / side}].push_back(cell);
    }
    for (auto& [corner, part] : tiles) clusters.push_back(std::move(part));
  }
  return clusters;
}

struct Block {
  std::vector<int> nodes;
  std::vector<double> matrix;
};

Block block_of(const Cells& cells, const Batch& batch) {
  const int pitch = static_cast<int>(batch.grid.pitch);
  const std::array corners{0, 1, pitch, pitch + 1};
  const auto pins_in = [&](int cell) {
    return std::ranges::equal_range(batch.host_pins, cell, {}, &MeshPin::cell);
  };
  std::vector<int> nodes;
  for (const int cell : cells) {
    for (const int corner : corners) {
      if (batch.is_active(cell + corner)) nodes.push_back(cell + corner);
    }
  }
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  const Index n = std::ssize(nodes);
  const auto row_of = [&](int node) { return std::ranges::lower_bound(nodes, node) - nodes.begin(); };

  std::vector<double> lumped(n * n);
  for (Index i = 0; i < n; ++i) {
    for (const int step : {-pitch, -1, 1, pitch}) {
      if (batch.is_active(nodes[i] + step)) lumped[i * n + i] += 1;
      if (std::ranges::binary_search(nodes, nodes[i] + step)) lumped[i * n + row_of(nodes[i] + step)] = -1;
    }
    for (int a = 0; a < 4; ++a) {
      for (const MeshPin& pin : pins_in(nodes[i] - corners.at(a)))
        lumped[i * n + i] += 1.0 * pin.root * pin.root * pin.shares[a];
    }
  }
  std::vector<double> exact = lumped;
  for (const int cell : cells) {
    for (const MeshPin& pin : pins_in(cell)) {
      for (int a = 0; a < 4; ++a) {
        for (int b = 0; b < 4; ++b) {
          if (pin.shares[a] == 0 || pin.shares[b] == 0) continue;
          exact[row_of(cell + corners.at(a)) * n + row_of(cell + corners.at(b))] +=
              1.0 * pin.root * pin.root * pin.shares[a] * (pin.shares[b] - (a == b ? 1.0 : 0.0));
        }
      }
    }
  }
  invert(exact, n);
  invert(lumped, n);
  std::ranges::transform(exact, lumped, exact.begin(), std::minus());
  return {std::move(nodes), std::move(exact)};
}

}  // namespace

StiffPins::StiffPins(const Batch& batch) : plane_(batch.grid.plane) {
  const std::vector<Cells> clusters = clusters_of(stiff_cells(batch.host_pins), batch.grid);
  if (clusters.empty()) return;
  std::vector<Block> blocks(clusters.size());
  batch.device.parallel_for(std::ssize(blocks), [&](Index k) { blocks[k] = block_of(clusters[k], batch); });

  std::vector<int> columns;
  std::vector<float> values;
  std::vector<std::pair<int, dialect::BlockRow>> by_node;
  for (const Block& block : blocks) {
    const Index n = std::ssize(block.nodes);
    for (Index i = 0; i < n; ++i) {
      by_node.emplace_back(block.nodes[i],
                           dialect::BlockRow{std::ssize(values) + i * n, static_cast<int>(columns.size()),
                                             static_cast<int>(n)});
    }
    columns.insert(columns.end(), block.nodes.begin(), block.nodes.end());
    values.insert(values.end(), block.matrix.begin(), block.matrix.end());
  }
  // Tiles share the nodes on their borders.
  std::ranges::sort(by_node, {},
                    [](const auto& entry) { return std::pair(entry.first, entry.second.values); });
  std::vector<int> nodes;
  std::vector<int> starts;
  std::vector<dialect::BlockRow> rows;
  for (const auto& [node, row] : by_node) {
    if (nodes.empty() || nodes.back() != node) {
      nodes.push_back(node);
      starts.push_back(static_cast<int>(rows.size()));
    }
    rows.push_back(row);
  }
  starts.push_back(static_cast<int>(rows.size()));
  nodes_ = to_device(batch.device, nodes);
  starts_ = to_device(batch.device, starts);
  columns_ = to_device(batch.device, columns);
  rows_ = to_device(batch.device, rows);
  values_ = to_device(batch.device, values);
}

void StiffPins::correct(const View<const float>& b, const View<float>& x) const {
  if (nodes_.size() == 0) return;
  launch(x.device(), kernels::stiff_pins_correct, nodes_.shape(), plane_, nodes_, starts_, rows_, columns_,
         values_, b, x);
}

}  // namespace tomolith::arap
