#include "tomolith/tasks/image_batches.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "tomolith/align/correlate/pixels.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

using SharedReader = std::shared_ptr<const Reader>;

/// Batches are large enough to fill a GPU, and small enough that reading and computing overlap.
constexpr Index batch_bytes = Index{64} << 20;
/// The images in a tile of the matrix product.
constexpr Index least_product_batch = 128;

/// As `(image, row, column)` for references of `frame`.
template <class T>
Shape shape_of(const Images<T>& images, Shape frame) {
  if (const auto* view = std::get_if<View<const T>>(&images)) return view->shape();
  const Shape stack = std::get<SharedReader>(images)->info().shape;
  const Index depth = frame.y % stack.y == 0 && stack.z % (frame.y / stack.y) == 0 ? frame.y / stack.y : 1;
  return {stack.z / depth, stack.y * depth, stack.x};
}

/// Calls `body(first, batch)`, which must have finished with the batch of a reader when it returns.
template <class T>
void in_batches(const Device& device, const Images<T>& images, Shape shape, Index batch, Monitor& monitor,
                const std::function<void(Index, const View<const T>&)>& body) {
  const auto size_at = [&](Index first) { return std::min(batch, shape.z - first); };
  const auto take = [&](Index first, const View<const T>& frames, Monitor& told) {
    told.check();
    body(first, frames);
    told.progress(static_cast<double>(first + size_at(first)) / static_cast<double>(shape.z));
  };
  if (const auto* view = std::get_if<View<const T>>(&images)) {
    const Interruptible scope(monitor);
    for (Index first = 0; first < shape.z; first += batch)
      take(first, view->frames(first, size_at(first)), monitor);
    return;
  }
  const Reader& reader = *std::get<SharedReader>(images);
  const Shape stack = reader.info().shape;
  const Index depth = shape.y / stack.y;
  Graph graph;
  const Graph::Node source = graph.add("read", [&](Ports& ports) {
    for (Index first = 0; first < shape.z; first += batch) {
      Slab slab(ports.device(), {size_at(first) * depth, stack.y, stack.x},
                std::is_same_v<T, float> ? DataType::float32 : DataType::float64);
      read_frames(reader, first * depth, slab.bytes.template as<T>());
      ports.push(std::move(slab));
    }
  });
  graph.add("correlate",
            [&](Ports& ports) {
              for (Index first = 0; const Slab* slab = ports.pull(); first += batch) {
                take(first, slab->bytes.on(device).as<const T>().part(0, {size_at(first), shape.y, shape.x}),
                     ports.monitor());
              }
            },
            {source});
  graph.run(device, monitor);
}

/// `view` on `device`, in `copy` if it has to travel.
template <class T>
View<const T> brought(const Device& device, const View<const T>& view, Array<T>& copy) {
  if (view.size() == 0 || view.device().shares_memory_with(device)) return view.on(device);
  copy = Array<T>(device, view.shape());
  upload(view.data(), copy);
  return copy;
}

}  // namespace

template <class T>
void read_frames(const Reader& reader, Index first, const View<T>& to) {
  const Range rows{0, reader.info().shape.y};
  const Range columns{0, reader.info().shape.x};
  stream_in(to.template as<std::byte>(), [&](Index start, Index count, std::byte* host) {
    const std::vector<Index> frames = Range{first + start, first + start + count}.indices();
    if constexpr (std::is_same_v<T, float>) {
      reader.read_float(frames, rows, columns, reinterpret_cast<float*>(host));
    } else if (reader.info().type == DataType::float64) {
      reader.read(frames, rows, columns, host);
    } else {
      visit(reader.info().type, [&]<class Stored>(Stored) {
        std::vector<Stored> stored(count * rows.size() * columns.size());
        reader.read(frames, rows, columns, reinterpret_cast<std::byte*>(stored.data()));
        std::ranges::copy(stored, reinterpret_cast<double*>(host));
      });
    }
  });
}

template <class T>
Correlator<T> load_correlator(const Device& device, const View<const T>& references,
                              const View<const float>& mask, bool normalize,
                              const ResourceOptions& resources) {
  CorrelatorOptions options{.normalize = normalize};
  if (resources.memory) {
    options.memory = std::min(options.memory, *resources.memory / 4);
    resources.require(device, "set of references",
                      references.bytes() + Correlator<T>::memory(references.shape(), 0, options));
  }
  Array<T> copy;
  return Correlator<T>(brought(device, references, copy), options, mask);
}

template <class T>
void score_images(const Correlator<T>& correlator, const Images<T>& images, const View<T>& scores,
                  const View<std::int32_t>& indices, const ResourceOptions& resources, Monitor& monitor) {
  const Shape references = correlator.shape();
  const Shape shape = shape_of(images, references);
  require_same_size("the images", shape, references);
  if (shape.z == 0) return;
  const Index columns = scores.size() / shape.z;
  const auto run = [&](const View<const T>& batch, const View<T>& its_scores,
                       const View<std::int32_t>& its_indices) {
    indices.size() > 0 ? correlator.best(batch, columns, its_indices, its_scores)
                       : correlator.score(batch, its_scores);
  };
  if (const auto* view = std::get_if<View<const T>>(&images)) {
    const Interruptible scope(monitor);
    return run(*view, scores, indices);
  }

  const Device& device = correlator.device();
  const Index image_bytes = shape.frame_size() * Index{sizeof(T)};
  const Index most = std::max(batch_bytes / image_bytes, references.z > 1 ? least_product_batch : 1);
  const Index batch = resources.piece_size(device, shape.z, most, "image", [&](Index count) {
    return count *
               (Graph::items_in_flight * image_bytes + columns * Index{sizeof(T) + sizeof(std::int32_t)}) +
           Correlator<T>::memory(references, count, correlator.options());
  });
  in_batches<T>(device, images, shape, batch, monitor, [&](Index first, const View<const T>& frames) {
    const Array<T> own_scores(device, {1, frames.shape().z, columns});
    const Array<std::int32_t> own_indices(device, indices.size() > 0 ? own_scores.shape() : Shape{});
    run(frames, own_scores, own_indices);
    download(own_scores, scores.data() + first * columns);
    if (indices.size() > 0) download(own_indices, indices.data() + first * columns);
  });
}

void AlignImagesOptions::declare(Options& options) {
  AlignerOptions::declare(options);
  options.add("fill", fill, codec::real(-1e38, 1e38),
              "The value of an aligned image beyond its edge (default: the nearest pixel)");
}

std::vector<Match> align_images(const Device& device, const View<const float>& reference,
                                const View<const float>& mask, const Images<float>& images,
                                const AlignImagesOptions& options, const AlignedSinks& sinks,
                                const ResourceOptions& resources, Monitor& monitor) {
  const auto* reader = std::get_if<SharedReader>(&images);
  const Shape shape =
      reader != nullptr ? (*reader)->info().shape : std::get<View<const float>>(images).shape();
  require_same_size("the images", shape, reference.shape());
  const Index image_bytes = std::max<Index>(shape.frame_size(), 1) * Index{sizeof(float)};
  const Index batch = resources.piece_size(
      device, std::max<Index>(shape.z, 1), std::max(batch_bytes / image_bytes, 2 * device.threads()), "image",
      [&](Index count) {
        // Beside the batches and the aligned one: the reference, its mask, and the sum in double.
        return ((Graph::items_in_flight + 1) * count + 4) * image_bytes +
               Aligner::memory({count, shape.y, shape.x}, validated(options));
      });
  Array<float> copy;
  const Aligner aligner(brought(device, reference, copy), batch, options, mask);
  std::optional<Average> average;
  if (sinks.average) average.emplace(device, shape);

  std::vector<Match> matches(shape.z);
  in_batches<float>(device, images, shape, batch, monitor, [&](Index first, const View<const float>& frames) {
    const std::vector<Match> found = aligner.find(frames);
    std::ranges::copy(found, matches.begin() + first);
    if (!sinks.aligned && !average) return;
    const Array<float> aligned(device, frames.shape());
    undo_motions(frames, found, aligned, options.fill);
    if (average) average->add(aligned, found);
    device.finish();
    if (sinks.aligned) sinks.aligned(first, aligned);
  });
  if (average) {
    const Array<float> mean(device, reference.shape());
    average->write(mean);
    device.finish();
    sinks.average(mean);
  }
  warn_of_images(
      monitor, shape.z, [&](Index k) { return std::isnan(matches[k].score); },
      "not finite, and so without a score or a motion");
  warn_of_images(
      monitor, shape.z,
      [&](Index k) { return std::isinf(matches[k].uncertainty) && !std::isnan(matches[k].score); },
      "not aligned reliably, for lack of common detail or a motion beyond the limits");
  return matches;
}

void warn_of_images(Monitor& monitor, Index count, const std::function<bool(Index)>& holds,
                    std::string_view what) {
  constexpr Index most_named = 5;
  std::vector<Index> named;
  Index total = 0;
  for (Index k = 0; k < count; ++k) {
    if (holds(k) && total++ < most_named) named.push_back(k);
  }
  if (total == 0) return;
  monitor.warn(total == 1
                   ? fmt::format("image {} is {}", named[0], what)
                   : fmt::format("images {}{} are {}", fmt::join(named, ", "),
                                 total > most_named ? fmt::format(" and {} more", total - most_named) : "",
                                 what));
}

template void read_frames(const Reader&, Index, const View<float>&);
template void read_frames(const Reader&, Index, const View<double>&);
template Correlator<float> load_correlator(const Device&, const View<const float>&, const View<const float>&,
                                           bool, const ResourceOptions&);
template Correlator<double> load_correlator(const Device&, const View<const double>&,
                                            const View<const float>&, bool, const ResourceOptions&);
template void score_images(const Correlator<float>&, const Images<float>&, const View<float>&,
                           const View<std::int32_t>&, const ResourceOptions&, Monitor&);
template void score_images(const Correlator<double>&, const Images<double>&, const View<double>&,
                           const View<std::int32_t>&, const ResourceOptions&, Monitor&);

}  // namespace tomolith
