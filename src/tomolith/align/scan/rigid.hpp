#pragma once

#include "tomolith/align/scan/predictor.hpp"

namespace tomolith::scan {

/// What a round of matching may change.
struct Freedom {
  bool across = false;  ///< The shifts across the axis.
  bool along = false;
  bool axis = false;       ///< Its angle.
  bool rotations = false;  ///< Each view's own.
  bool center = false;     ///< It takes the part of the shifts that all views share.
};

/// Repeats predicting the views and moving each towards its prediction, until they rest or `rounds` are over.
void match_rigidly(Predictor& predictor, std::span<const double> angles, Freedom freedom, Index rounds,
                   Alignment& alignment);

/// Each view against its prediction from others. The errors are in pixels of the views.
std::vector<Match> cross_match(Predictor& predictor, const Alignment& alignment);

/// Moves the views that fit that prediction far better at a distance. Returns them, in order.
std::vector<Index> recover_strays(const Predictor& predictor, const std::vector<Match>& matches,
                                  Alignment& alignment);

/// Takes out of the shifts what equals a move of the object. A slab keeps its depth.
void remove_object_move(std::span<const double> angles, Freedom freedom, bool is_slab, Alignment& alignment);

}  // namespace tomolith::scan
