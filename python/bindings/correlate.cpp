#include "correlate.hpp"

#include "tomolith/tasks/image_batches.hpp"

namespace tomolith::python {
namespace {

template <class T>
using Optional = std::optional<Tensor<T>>;

template <class T>
View<T> view_or_none(const Optional<T>& tensor, Shape shape, const Device& device) {
  return tensor ? view_of(*tensor, shape, device) : View<T>();
}

template <class T>
View<T> flat_view(const Optional<T>& tensor, const Device& device) {
  return view_or_none(tensor, {1, 1, tensor ? static_cast<Index>(tensor->size()) : 0}, device);
}

/// Python gives an array that lies on the device, or else a stack.
template <class T>
Images<T> images_of(const Optional<const T>& array, const std::optional<Stack>& stack, Shape shape,
                    const Device& device) {
  if (stack) return stack->reader;
  return view_of(*array, shape, device);
}

/// `to` lies on the same device or on the host.
void hand_over(const View<const float>& from, const View<float>& to) {
  to.device().shares_memory_with(from.device()) ? copy(from, to) : download(from, to.data());
}

template <class T>
Correlator<T> load(const Device& device, const Tensor<const T>& references, const Triple& sizes,
                   const Optional<const float>& mask, bool normalize, const Keywords& resources,
                   Stream stream) {
  const Shape shape = to_shape(sizes);
  const View<const T> frames = view_of(references, shape, device);
  const View<const float> weights = view_or_none(mask, {1, shape.y, shape.x}, device);
  std::optional<Correlator<T>> correlator;
  Watcher().run([&] {
    in_order(device, stream, [&] {
      correlator =
          load_correlator(device, frames, weights, normalize, configured<ResourceOptions>(resources));
    });
  });
  return *correlator;
}

template <class T>
void score(const Correlator<T>& correlator, const Optional<const T>& array, const std::optional<Stack>& stack,
           Index count, const Optional<T>& scores, const Optional<std::int32_t>& indices,
           const Keywords& resources, Stream stream, nb::handle target) {
  const Device& device = correlator.device();
  const Images<T> images =
      images_of(array, stack, {count, correlator.shape().y, correlator.shape().x}, device);
  const View<T> its_scores = flat_view(scores, device);
  const View<std::int32_t> its_indices = flat_view(indices, device);
  watched(target, [&](Monitor& monitor) {
    in_order(device, stream, [&] {
      score_images(correlator, images, its_scores, its_indices, configured<ResourceOptions>(resources),
                   monitor);
    });
  });
}

template <class T>
void bind_correlator(nb::module_& module, const char* name) {
  const auto exact = nb::arg().noconvert();
  const auto optional = nb::arg().noconvert().none();
  nb::class_<Correlator<T>>(module, name)
      .def_static("load", load<T>, nb::arg(), exact, nb::arg(), optional, nb::arg(), nb::arg(),
                  nb::arg().none())
      .def("score", score<T>, optional, nb::arg().none(), nb::arg(), optional, optional, nb::arg(),
           nb::arg().none(), nb::arg().none());
}

struct AlignKeywords : AlignImagesOptions {
  ResourceOptions resources;

  void declare(Options& options) {
    AlignImagesOptions::declare(options);
    resources.declare(options);
  }
};

/// `results` are the shifts, angles, scores and uncertainties.
void align(const Device& device, const Tensor<const float>& reference, const Optional<const float>& mask,
           const Optional<const float>& array, const std::optional<Stack>& stack, const Triple& sizes,
           const std::vector<Tensor<float>>& results, const Optional<float>& aligned,
           const Optional<float>& average, const Keywords& keywords, Stream stream, nb::handle target) {
  const Shape shape = to_shape(sizes);
  const Shape frame{1, shape.y, shape.x};
  const auto options = configured<AlignKeywords>(keywords);
  const Images<float> images = images_of(array, stack, shape, device);
  AlignedSinks sinks;
  if (aligned) {
    sinks.aligned = [out = view_of(*aligned, shape, device)](Index first, const View<const float>& frames) {
      hand_over(frames, out.frames(first, frames.shape().z));
    };
  }
  if (average)
    sinks.average = [out = view_of(*average, frame, device)](const View<const float>& mean) {
      hand_over(mean, out);
    };
  watched(target, [&](Monitor& monitor) {
    in_order(device, stream, [&] {
      std::array<std::vector<float>, 4> columns;
      for (const Match& match :
           align_images(device, view_of(reference, frame, device), view_or_none(mask, frame, device), images,
                        options, sinks, options.resources, monitor)) {
        columns[0].push_back(match.motion.x);
        columns[0].push_back(match.motion.y);
        columns[1].push_back(match.motion.angle);
        columns[2].push_back(match.score);
        columns[3].push_back(match.uncertainty);
      }
      for (std::size_t k = 0; k < columns.size(); ++k)
        upload(columns[k].data(), view_of(results.at(k), {1, 1, std::ssize(columns[k])}, device));
    });
  });
}

}  // namespace

void bind_correlate(nb::module_& module) {
  publish<ResourceOptions>(module, "correlate");
  publish<AlignKeywords>(module, "align-images");
  bind_correlator<float>(module, "FloatCorrelator");
  bind_correlator<double>(module, "DoubleCorrelator");
  const auto exact = nb::arg().noconvert();
  const auto optional = nb::arg().noconvert().none();
  module.def("align_images", align, nb::arg(), exact, optional, optional, nb::arg().none(), nb::arg(), exact,
             optional, optional, nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace tomolith::python
