// Tasks that work value by value.

#include <fmt/format.h>

#include <cmath>

#include "tomolith/compute/elementwise.hpp"
#include "tomolith/compute/frame_sums.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/solve/tv_gradient.hpp"
#include "tomolith/tasks/catalogue/arrays.kernel.hpp"
#include "tomolith/tasks/catalogue/catalogue.hpp"

namespace tomolith::catalogue {
namespace {

/// A task of one number.
template <class Prepare>
TaskType with_number(TaskType type, const char* name, double usual, const char* help, Prepare prepare) {
  type.make = [=] {
    const auto value = std::make_shared<double>(usual);
    Plugin plugin{{}, [=](Inputs in) { return prepare(static_cast<float>(*value), in); }};
    plugin.options.add(name, *value, float_codec(), help);
    return plugin;
  };
  return type;
}

/// `kernel(out, in, arguments...)` on real items.
Stage mapping(Inputs in, const auto& kernel, auto... arguments) {
  return stage_of({real_shape(in)}, [&kernel, arguments...](Batches from, const View<float>& out) {
    launch(out.device(), kernel, {1, 1, out.size()}, out, from[0], arguments...);
  });
}

Stage adding(float factor, Inputs in) {
  require_alike(in);
  return stage_of(like(in[0]), [factor](Batches from, const View<float>& out) {
    combine<float>(out, 1, from[0], factor, from[1]);
  });
}

struct Clip {
  double low = 0;
  std::optional<double> high;

  void declare(Options& options) {
    options.add("min", low, float_codec(), "The lowest value");
    options.add("max", high, float_codec(), "The highest value (default: none)");
  }

  Stage prepare(Inputs in) const {
    if (high && *high < low) throw InputError(fmt::format("max {} is below min {}", *high, low));
    return mapping(in, kernels::clip_values, static_cast<float>(low),
                   static_cast<float>(high.value_or(INFINITY)));
  }
};

struct Multiply {
  Range rows;

  void declare(Options& options) {
    options.add("rows", rows, codec::range(), "Only these; the others are those of input 0");
  }

  Stage prepare(Inputs in) const {
    require_alike(in);
    return stage_of({real_shape(in)}, [part = rows.within(in[0].shape.y, "rows")](Batches from,
                                                                                  const View<float>& out) {
      launch(out.device(), kernels::multiply_rows, out.shape(), out, from[0], from[1], part.begin, part.end);
    });
  }
};

struct Norm {
  Index order = 2;

  void declare(Options& options) {
    options.add("order", order, codec::integer(1, 2),
                "1 for the sum of magnitudes, 2 for the Euclidean norm");
  }

  Stage prepare(Inputs in) const {
    return stage_of({{1, 1, 1}}, [size = real_shape(in).size(), squares = order == 2](
                                     Batches from, const View<float>& out) {
      const Array<float> powers(out.device(), {out.size(), 1, size});
      launch(out.device(), kernels::power_of_values, {1, 1, powers.size()}, powers, from[0], squares);
      std::vector<float> norms;
      for (const double sum : frame_sums(powers))
        norms.push_back(static_cast<float>(squares ? std::sqrt(sum) : sum));
      upload(norms.data(), out);
    });
  }
};

struct FlatField {
  bool logarithm = false;
  bool fixes = false;
  bool sinograms = false;
  double dark_scale = 1;
  double flat_scale = 1;

  void declare(Options& options) {
    options.add("absorption-correct", logarithm, codec::flag(), "Take the negative logarithm");
    options.add("fix-nan-and-inf", fixes, codec::flag(), "Put 0 where the result is not finite");
    options.add("sinogram-input", sinograms, codec::flag(),
                "The dark and the flat are one row, which serves all");
    options.add("dark-scale", dark_scale, float_codec(), "A factor for the dark");
    options.add("flat-scale", flat_scale, float_codec(), "A factor for the flat");
  }

  Stage prepare(Inputs in) const {
    const Shape shape = real_shape(in, true);
    const Shape references{1, sinograms ? 1 : shape.y, shape.x};
    require_shape("the dark", in[1].shape, references);
    require_shape("the flat", in[2].shape, references);
    return stage_of({shape}, [references, *this](Batches from, const View<float>& out) {
      launch(out.device(), kernels::divide_by_flat, out.shape(), out, from[0], from[1], from[2], references,
             static_cast<float>(dark_scale), static_cast<float>(flat_scale), logarithm, fixes);
    });
  }
};

Stage tv_gradients(float smoothing, Inputs in) {
  if (smoothing < 0) throw InputError("the smoothing must not be negative");
  return stage_of({real_shape(in)}, [smoothing, depth = in[0].shape.z](Batches from, const View<float>& out) {
    for (Index first = 0; first < out.shape().z; first += depth)
      tv_gradient<float>(from[0].frames(first, depth), out.frames(first, depth), smoothing);
  });
}

}  // namespace

void add_array_tasks(Catalogue& all, const Setting& /*setting*/) {
  all.push_back(task_type({{"pass"}, "Changes nothing"}, [](NoProperties, Inputs in) {
    return stage_of(in[0], [](Batches from, const View<float>& out) { copy(from[0], out); });
  }));
  all.push_back(with_number(
      {{"set"}, "Gives every element one value"}, "value", 0, "That value", [](float value, Inputs in) {
        return stage_of({real_shape(in)}, [value](Batches, const View<float>& out) { fill(out, value); });
      }));
  all.push_back(task_type({{"reciprocal", "inv"}, "1 / x, and 0 for 0"},
                          [](NoProperties, Inputs in) { return mapping(in, kernels::invert_values); }));
  all.push_back(
      with_number({{"add"}, "Input 0 plus a multiple of input 1", 2}, "factor", 1, "That multiple", adding));
  all.push_back(task_type({{"subtract"}, "Input 0 less input 1", 2},
                          [](NoProperties, Inputs in) { return adding(-1, in); }));
  all.push_back(task_type<Multiply>({{"multiply"}, "Input 0 times input 1", 2}));
  all.push_back(task_type<Clip>({{"clip"}, "Keeps values within bounds"}));
  all.push_back(with_number(
      {{"binarize"}, "1 above a threshold, else 0"}, "threshold", 1, "That threshold",
      [](float threshold, Inputs in) { return mapping(in, kernels::binarize_values, threshold); }));
  all.push_back(with_number({{"tv-gradient"}, "The gradient of each item's total variation"}, "smoothing", 0,
                            "Rounds the norm off below this difference", tv_gradients));
  all.push_back(task_type<Norm>({{"norm"}, "Each item's norm, as an image of one pixel"}));
  all.push_back(
      task_type<FlatField>({{"flat-field-correct"},
                            "(input 0 - dark) / (flat - dark), with the dark on input 1 and the flat on 2",
                            3}));
}

}  // namespace tomolith::catalogue
