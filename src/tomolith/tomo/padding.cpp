#include "tomolith/tomo/padding.hpp"

#include <cmath>

#include "tomolith/tomo/fbp/lines.kernel.hpp"

namespace tomolith {

void declare_padding(Options& options, std::optional<double>& padding) {
  options.add("padding", padding, codec::real(0, 4),
              "How far the object may reach beyond each side of the detector, as a share of its width "
              "(default: 0.5, and for iterative methods from the scan)");
}

Index PaddingOption::margin(Index columns) const {
  return std::llround(validated(*this).padding.value_or(usual_padding) * columns);
}

void pad_views(const View<const float>& views, const View<float>& padded, const PaddingOption& option) {
  const Shape shape = views.shape();
  const Index margin = option.margin(shape.x);
  require_shape("the padded views", padded.shape(), {shape.z, shape.y, shape.x + 2 * margin});
  launch(views.device(), kernels::pad_rows, padded.shape(), padded, views, static_cast<int>(shape.x),
         static_cast<int>(margin),
         dialect::fade_rate(static_cast<float>(option.padding.value_or(usual_padding) * shape.x)));
}

}  // namespace tomolith
