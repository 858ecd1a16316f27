#pragma once

// One mesh on the host: its connected pieces, and where its pins hold it.

#include <array>
#include <complex>

#include "tomolith/align/arap.hpp"

namespace tomolith::arap {

using Complex = std::complex<double>;

/// What `values` holds for one mesh, whether it has `size` values for each or for all.
template <class T>
std::span<const T> part_for(Index mesh, std::span<const T> values, Index size) {
  return std::ssize(values) > size ? values.subspan(mesh * size, size) : values;
}

/// Throws unless `size` values are none, `each` for all the meshes, or `each` for every one.
void require_parts(const char* what, std::size_t size, Index each, Index meshes);

/// A pin as a blend of the corners of the cell from node `(row, column)`.
struct Hold {
  Index row = 0;
  Index column = 0;
  std::array<double, 4> shares{};
  Complex rest;  ///< Where its source lies in the rest shape.
  Complex target;
  double weight = 0;
  int piece = 0;
};

struct Piece {
  Index pins = 0;
  /// `p -> rotation p + shift` is the rigid motion that best meets the pins.
  Complex rotation = 1;
  Complex shift;

  bool needs_solver() const { return pins > 1; }
};

class Pieces {
 public:
  /// Throws for a pin that cannot be used.
  Pieces(const ArapMeshes& meshes, Index mesh);

  /// Null outside the mask.
  const Piece* at(Index row, Index column) const {
    const int label = label_at(row, column);
    return label < 0 ? nullptr : &pieces_[label];
  }
  Complex rest(Index row, Index column) const {
    const Index node = row * columns_ + column;
    return rest_.empty() ? point(row, column) : Complex(rest_[2 * node], rest_[2 * node + 1]);
  }
  /// Those with a weight, on pieces that need the solver.
  const std::vector<Hold>& holds() const { return holds_; }
  /// Their mean move.
  Complex drift() const { return drift_; }

 private:
  int label_at(Index row, Index column) const {
    return labels_.empty() ? 0 : labels_[row * columns_ + column];
  }
  Complex point(Index row, Index column) const { return {spacing_ * column, spacing_ * row}; }
  void label(std::span<const std::uint8_t> mask);
  Hold hold_of(const Pin& pin) const;
  void fit();

  Index rows_;
  Index columns_;
  double spacing_;
  std::span<const float> rest_;
  std::vector<int> labels_;
  std::vector<Piece> pieces_;
  std::vector<Hold> holds_;
  Complex drift_;
};

/// The nearest of `count` nodes to a coordinate that counts in nodes.
inline Index nearest_node(double coordinate, Index count) {
  return std::min(static_cast<Index>(std::floor(coordinate + 0.5)), count - 1);
}

}  // namespace tomolith::arap
