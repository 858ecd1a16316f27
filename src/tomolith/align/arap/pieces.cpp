#include "tomolith/align/arap/pieces.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tomolith/core/error.hpp"

namespace tomolith::arap {

void require_parts(const char* what, std::size_t size, Index each, Index meshes) {
  if (size == 0 || std::cmp_equal(size, each) || std::cmp_equal(size, each * meshes)) return;
  throw InputError(
      fmt::format("the {} has {} values, but {} are needed for all meshes, or for each of the {}", what, size,
                  each, meshes));
}

Pieces::Pieces(const ArapMeshes& meshes, Index mesh)
    : rows_(meshes.rows),
      columns_(meshes.columns),
      spacing_(static_cast<double>(meshes.spacing)),
      rest_(part_for(mesh, meshes.rest, 2 * rows_ * columns_)) {
  const std::span<const std::uint8_t> mask = part_for(mesh, meshes.mask, rows_ * columns_);
  label(mask);
  const std::vector<Pin>& pins = meshes.pins[mesh];
  holds_.reserve(pins.size());
  for (std::size_t k = 0; k < pins.size(); ++k) {
    const std::string objection = objection_to(pins[k], {1, rows_, columns_}, mask, meshes.spacing);
    if (!objection.empty()) throw InputError(fmt::format("pin {} of mesh {}: {}", k, mesh, objection));
    if (pins[k].weight > 0) holds_.push_back(hold_of(pins[k]));
  }
  fit();
  std::erase_if(holds_, [&](const Hold& hold) { return !pieces_[hold.piece].needs_solver(); });
  for (const Hold& hold : holds_) drift_ += (hold.target - hold.rest) / (1.0 * holds_.size());
}

// A flood fill that takes a run of a row at a time.
void Pieces::label(std::span<const std::uint8_t> mask) {
  if (mask.empty()) {
    pieces_.resize(1);
    return;
  }
  const Index size = std::ssize(mask);
  labels_.assign(size, -1);
  const auto is_open = [&](Index node) { return mask[node] != 0 && labels_[node] < 0; };
  std::vector<Index> waiting;
  for (Index seed = 0; seed < size; ++seed) {
    if (!is_open(seed)) continue;
    for (waiting.push_back(seed); !waiting.empty();) {
      Index begin = waiting.back();
      waiting.pop_back();
      const Index row_start = begin - begin % columns_;
      Index end = begin;
      while (end < row_start + columns_ && is_open(end)) ++end;
      while (begin > row_start && is_open(begin - 1)) --begin;
      std::fill(labels_.begin() + begin, labels_.begin() + end, static_cast<int>(pieces_.size()));
      for (const Index step : {-columns_, columns_}) {
        if (row_start + step < 0 || row_start + step >= size) continue;
        for (Index node = begin + step; node < end + step; ++node) {
          if (is_open(node) && (node == begin + step || mask[node - 1] == 0)) waiting.push_back(node);
        }
      }
    }
    pieces_.emplace_back();
  }
}

// At the edge of a mask, the corners on the nearest node's piece carry the pin.
Hold Pieces::hold_of(const Pin& pin) const {
  const double x = std::clamp(pin.source.x / spacing_, 0.0, columns_ - 1.0);
  const double y = std::clamp(pin.source.y / spacing_, 0.0, rows_ - 1.0);
  Hold hold{.row = static_cast<Index>(y),
            .column = static_cast<Index>(x),
            .rest = {pin.source.x, pin.source.y},
            .target = {pin.target.x, pin.target.y},
            .weight = pin.weight,
            .piece = label_at(nearest_node(y, rows_), nearest_node(x, columns_))};
  double total = 0;
  Complex offset;
  for (Index corner = 0; corner < 4; ++corner) {
    const Index row = hold.row + corner / 2;
    const Index column = hold.column + corner % 2;
    const double share = (1 - std::abs(x - column)) * (1 - std::abs(y - row));
    if (share == 0 || label_at(row, column) != hold.piece) continue;
    hold.shares.at(corner) = share;
    total += share;
    offset += share * (rest(row, column) - point(row, column));
  }
  for (double& share : hold.shares) share /= total;
  hold.rest += offset / total;
  return hold;
}

void Pieces::fit() {
  struct Moments {
    double weight = 0, spread = 0;
    Complex rest, target, turn;
  };
  std::vector<Moments> moments(pieces_.size());
  for (const Hold& hold : holds_) {
    Moments& sums = moments[hold.piece];
    ++pieces_[hold.piece].pins;
    sums.weight += hold.weight;
    sums.rest += hold.weight * hold.rest;
    sums.target += hold.weight * hold.target;
  }
  for (const Hold& hold : holds_) {
    Moments& sums = moments[hold.piece];
    const Complex arm = hold.rest - sums.rest / sums.weight;
    sums.turn += hold.weight * (hold.target - sums.target / sums.weight) * std::conj(arm);
    sums.spread += hold.weight * std::norm(arm);
  }
  for (std::size_t k = 0; k < pieces_.size(); ++k) {
    const Moments& sums = moments[k];
    if (sums.weight == 0) continue;
    // Pins with one source or one target set no angle.
    if (sums.spread > 1e-16 * sums.weight && std::abs(sums.turn) > 1e-9 * sums.spread)
      pieces_[k].rotation = sums.turn / std::abs(sums.turn);
    pieces_[k].shift = (sums.target - pieces_[k].rotation * sums.rest) / sums.weight;
  }
}

}  // namespace tomolith::arap
