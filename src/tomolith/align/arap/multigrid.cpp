#include "tomolith/align/arap/multigrid.hpp"

#include <algorithm>
#include <array>

#include "tomolith/align/arap/inverse.hpp"
#include "tomolith/align/arap/multigrid.kernel.hpp"

namespace tomolith::arap {
namespace {

constexpr Index most_coarsest_nodes = 25;
/// A thin part of a mask has more coarse nodes than it needs, which leaves their matrix singular.
constexpr double diagonal_boost = 1 + 1e-5;

dialect::Strides strides_of(const Grid& grid) { return {grid.pitch, grid.stride, grid.plane}; }

/// One mesh's stencil as a dense matrix.
std::vector<double> matrix_of(const Grid& grid, std::span<const float> stencil, Index mesh) {
  const Index n = grid.nodes.frame_size();
  const Index columns = grid.nodes.x;
  const std::array<Index, 4> steps{1, columns - 1, columns, columns + 1};
  std::vector<double> matrix(n * n);
  for (Index i = 0; i < n; ++i) {
    const Index node = grid.at(mesh, i / columns, i % columns);
    matrix[i * n + i] += stencil[dialect::stencil_sink * grid.plane + node];
    for (Index edge = 0; edge < std::ssize(steps); ++edge) {
      const double weight = stencil[edge * grid.plane + node];
      if (weight == 0) continue;
      const Index j = i + steps.at(edge);
      matrix[i * n + i] += weight;
      matrix[j * n + j] += weight;
      matrix[i * n + j] -= weight;
      matrix[j * n + i] -= weight;
    }
    matrix[i * n + i] *= diagonal_boost;
  }
  return matrix;
}

}  // namespace

Multigrid::Level::Level(const Device& device, const Grid& layout, bool is_finest)
    : grid(layout),
      storage(zero_planes(device, grid, dialect::stencil_planes + (is_finest ? 2 : 6))),
      stencil(grid.planes(storage)),
      scratch(grid.planes(storage, dialect::stencil_planes)) {
  if (is_finest) return;
  b = grid.planes(storage, dialect::stencil_planes + 2);
  x = grid.planes(storage, dialect::stencil_planes + 4);
}

Multigrid::Multigrid(const Grid& grid, const View<const float>& active,
                     const std::function<void(const View<float>&)>& add_sinks)
    : device_(active.device()) {
  levels_.emplace_back(device_, grid, true);
  launch(device_, kernels::multigrid_link, grid.sites, strides_of(grid), active, levels_[0].stencil);
  add_sinks(grid.planes(levels_[0].storage, dialect::stencil_sink));
  while (levels_.back().grid.nodes.frame_size() > most_coarsest_nodes) {
    const Level& fine = levels_.back();
    Level coarse(device_, Grid(fine.grid.coarser_nodes()), false);
    launch(device_, kernels::multigrid_finish, fine.grid.sites, strides_of(fine.grid), fine.stencil);
    launch(device_, kernels::multigrid_coarsen, coarse.grid.nodes, strides_of(fine.grid), fine.stencil,
           strides_of(coarse.grid), coarse.stencil);
    levels_.push_back(std::move(coarse));
  }
  invert_coarsest();
}

void Multigrid::invert_coarsest() {
  const Grid& grid = levels_.back().grid;
  const Index n = grid.nodes.frame_size();
  const std::vector<float> stencil =
      to_host(levels_.back().stencil.part(0, {1, dialect::stencil_sink + 1, grid.plane}));
  std::vector<float> inverses(grid.nodes.z * n * n);
  device_.parallel_for(grid.nodes.z, [&](Index mesh) {
    std::vector<double> matrix = matrix_of(grid, stencil, mesh);
    invert(matrix, n);
    std::ranges::transform(matrix, &inverses[mesh * n * n], [](double x) { return static_cast<float>(x); });
  });
  inverses_ = to_device(device_, inverses);
}

void Multigrid::cycle(std::size_t depth, const View<const float>& b, const View<float>& x) const {
  const Level& fine = levels_[depth];
  const Shape nodes = fine.grid.nodes;
  const dialect::Strides n = strides_of(fine.grid);
  if (depth + 1 == levels_.size()) {
    launch(device_, kernels::multigrid_invert, {nodes.z, 1, nodes.frame_size()}, n, nodes, inverses_, b, x);
    return;
  }
  const Level& coarse = levels_[depth + 1];
  const dialect::Strides m = strides_of(coarse.grid);
  launch(device_, kernels::multigrid_descend, fine.grid.sites, n, fine.stencil, b, fine.scratch);
  launch(device_, kernels::multigrid_restrict, coarse.grid.nodes, n, fine.scratch, m, coarse.b);
  cycle(depth + 1, coarse.b, coarse.x);
  launch(device_, kernels::multigrid_prolong, coarse.grid.nodes, n, fine.stencil, b, m, coarse.x,
         fine.scratch);
  launch(device_, kernels::multigrid_smooth, fine.grid.sites, n, fine.stencil, b, fine.scratch, x);
}

}  // namespace tomolith::arap
