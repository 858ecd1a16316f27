#include "tomolith/tasks/solver_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/io/matrices.hpp"
#include "tomolith/io/picture.hpp"
#include "tomolith/io/stack.hpp"

namespace tomolith {
namespace {

std::vector<Index> without_ones(std::vector<Index> extents) {
  std::erase(extents, 1);
  return extents;
}

/// An image of the volume, or one slice of it for all, from a stack or from an array of any type.
class Image {
 public:
  Image(const std::string& path, Shape shape, bool is_complex, bool may_be_large) : shape_(shape) {
    const std::string extension = io::extension_of(path);
    if (extension == ".mat" || extension == ".npz" || (extension == ".npy" && !may_be_large)) {
      array_ = io::read_array(path);
    } else {
      stack_ = open_stack(path);
      array_.extents = {stack_->info().shape.z, stack_->info().shape.y, stack_->info().shape.x};
    }
    const std::vector<Index> found = without_ones(array_.extents);
    repeats_ = found != without_ones({shape.z, shape.y, shape.x});
    if (repeats_ && found != without_ones({shape.y, shape.x})) {
      throw InputError(fmt::format("the shape of {} is {}, but the volume is {}", path,
                                   fmt::join(array_.extents, " x "), to_string(shape)));
    }
    if (array_.values.is_complex && !is_complex)
      throw InputError(fmt::format("{} is complex, but the problem is real", path));
  }

  /// With a complex volume, both parts of each voxel.
  template <class T>
  std::vector<T> slice(Index z, bool is_complex) const {
    z = repeats_ ? 0 : z;
    std::vector<T> values(shape_.frame_size() * array_.values.parts());
    if (stack_) {
      std::vector<float> samples(values.size());
      const Shape stored = stack_->info().shape;
      stack_->read_float(
          stored.frame_size() == shape_.frame_size() ? std::vector{z} : Range{0, stored.z}.indices(),
          {0, stored.y}, {0, stored.x}, samples.data());
      std::ranges::copy(samples, values.begin());
    } else {
      array_.values.read<T>(z * shape_.frame_size(), values);
    }
    if (is_complex == array_.values.is_complex) return values;
    std::vector<T> pairs(2 * values.size());
    for (std::size_t i = 0; i < values.size(); ++i) pairs[2 * i] = values[i];
    return pairs;
  }

 private:
  Shape shape_;
  io::DenseArray array_;
  std::shared_ptr<const Reader> stack_;
  bool repeats_ = false;
};

template <class T>
Vector<T> load_image(const std::string& path, const Vector<T>& x, bool is_complex, bool invert = false) {
  const Shape shape = x.shape();
  const Image image(path, {shape.z, shape.y, shape.x / (is_complex ? 2 : 1)}, is_complex,
                    x.spill() || (x.share() && !is_complex));
  const Box own = x.share() ? x.share()->own() : Box{{}, shape};
  for (Index z = own.corner.z; z < own.corner.z + own.shape.z; ++z) {
    std::vector<T> values = image.slice<T>(z, is_complex);
    if (invert) std::ranges::transform(values, values.begin(), std::logical_not());
    x.write(z, 0, to_device(x.device(), values, {1, shape.y, shape.x}));
  }
  return x;
}

}  // namespace

void SolverFiles::declare(Options& options, std::optional<Method> method) {
  if (method && is_analytic(*method)) return;
  options.group("Iterative methods");
  options.add("start", start, codec::text("FILE"),
              "A volume to start from (default: zeros, or the method's own start)");
  options.add("plot", plot, codec::text("FILE"), "Draw the residual of each iteration as a PNG");
  if (method.value_or(Method::tv) == Method::tv) {
    options.add("support", support, codec::text("FILE"),
                "For tv: a volume or one slice; the result is 0 where it is");
    options.add("invert-mask", invert_mask, codec::flag(), "The result is 0 where the support is not");
  }
  if (method.value_or(Method::tval3) == Method::tval3) {
    options.group("TVAL3");
    options.add("truth", truth, codec::text("FILE"), "The true volume, to log each iteration's error");
  }
}

template <class T>
Extras<T> SolverFiles::load(const Vector<T>& x, bool is_complex) const {
  if (invert_mask && support.empty()) throw InputError("--invert-mask needs a --support to invert");
  start.empty() ? filled(x, 0) : load_image(start, x, is_complex);
  Extras<T> extras;
  if (!truth.empty()) extras.truth = load_image(truth, x.like(), is_complex);
  if (!support.empty()) extras.support = load_image(support, x.like(), is_complex, invert_mask);
  return extras;
}

template Extras<float> SolverFiles::load(const Vector<float>&, bool) const;
template Extras<double> SolverFiles::load(const Vector<double>&, bool) const;

void SolverFiles::check_plot(bool overwrite) const {
  if (!plot.empty()) require_picture_path(plot, overwrite);
}

void SolverFiles::write_plot(const Summary& summary, bool overwrite) const {
  if (!plot.empty()) plot_summary(plot, summary, overwrite);
}

void plot_summary(const std::filesystem::path& path, const Summary& summary, bool overwrite) {
  std::vector<Curve> curves{{"relative residual", summary.residuals}};
  if (!summary.errors.empty()) curves.push_back({"relative error", summary.errors});
  write_plot(path, curves, fmt::format("iteration ({})", to_string(summary.stop_reason)), overwrite);
}

}  // namespace tomolith
