#include "tomolith/align/scan/halves.hpp"

#include <cmath>

#include "tomolith/align/match.hpp"
#include "tomolith/compute/elementwise.hpp"
#include "tomolith/core/statistics.hpp"

namespace tomolith::scan {

void AxisFromHalves::add(Range views, const View<const float>& predicted, const View<const float>& measured,
                         const View<const float>& covered) {
  const Shape shape = covered.shape();
  const Array<float> half(covered.device(), shape);
  const auto add_slopes = [&](Index Shape::* side, double Motion::* shift, double sign,
                              std::vector<double>& turns) {
    for (const Index later : {0, 1}) {
      Shape box = shape;
      Shape corner;
      box.*side /= 2;
      corner.*side = later * (shape.*side - box.*side);
      fill(half, 0);
      copy_box(covered, corner, half, corner, box);
      for (Index v = views.begin; const Match& match : compare_frames(predicted, measured, half))
        turns[v++] += (later == 1 ? sign : -sign) * match.motion.*shift / static_cast<double>(box.*side);
    }
  };
  add_slopes(&Shape::y, &Motion::x, -1, across_);
  if (is_slab_) add_slopes(&Shape::x, &Motion::y, 1, along_);
}

// Across the axis the object's own changes go with the cosine and sine. Along it, a slab's go with their
// ratios.
double AxisFromHalves::turn(const Alignment& alignment) const {
  const auto shared = [&](const std::vector<double>& turns, bool by_ratios) {
    std::vector terms(3, std::vector<double>(turns.size(), 1));
    std::vector<double> weights(turns.size());
    for (std::size_t v = 0; v < turns.size(); ++v) {
      const double cosine = std::cos(angles_[v]);
      terms[1][v] = by_ratios ? 1 / cosine : cosine;
      terms[2][v] = std::sin(angles_[v]) / (by_ratios ? cosine : 1);
      weights[v] = alignment.views[v].used && (!by_ratios || cosine > 0.2) ? 1 : 0;
    }
    return fit_terms(terms, turns, weights).factors[0];
  };
  // The reconstruction follows well over half of a turn, so each estimate falls short by that.
  return is_slab_ ? shared(across_, false) + shared(along_, true) : 2 * shared(across_, false);
}

}  // namespace tomolith::scan
