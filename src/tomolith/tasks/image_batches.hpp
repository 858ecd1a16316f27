#pragma once

// Correlation and alignment of images that may not fit the device. They pass through it in batches.

#include <variant>

#include "tomolith/align/aligner.hpp"
#include "tomolith/align/correlator.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith {

/// On the working device already, or to be read. A reader's frames are taken together where a reference is a
/// volume.
template <class T>
using Images = std::variant<View<const T>, std::shared_ptr<const Reader>>;

/// Reads `to.shape().z` frames from `first`.
template <class T>
void read_frames(const Reader& reader, Index first, const View<T>& to);

/// `references` and `mask` lie on the host or on `device`.
template <class T>
Correlator<T> load_correlator(const Device& device, const View<const T>& references,
                              const View<const float>& mask, bool normalize,
                              const ResourceOptions& resources);

/// Fills `scores` as (image, reference) or, if `indices` is given, both with the best matches as (image,
/// rank). They lie beside a view of images, and on the host for a reader.
template <class T>
void score_images(const Correlator<T>& correlator, const Images<T>& images, const View<T>& scores,
                  const View<std::int32_t>& indices, const ResourceOptions& resources,
                  Monitor& monitor = Monitor::silent());

struct AlignImagesOptions : AlignerOptions {
  std::optional<double> fill;

  void declare(Options& options);
};

/// What is wanted beside the matches. Each gets frames on the working device.
struct AlignedSinks {
  std::function<void(Index first, const View<const float>&)> aligned;
  std::function<void(const View<const float>&)> average;
};

/// `reference` and `mask` lie on the host or on `device`. Warns of matches that cannot be trusted.
std::vector<Match> align_images(const Device& device, const View<const float>& reference,
                                const View<const float>& mask, const Images<float>& images,
                                const AlignImagesOptions& options, const AlignedSinks& sinks,
                                const ResourceOptions& resources, Monitor& monitor = Monitor::silent());

/// Warns, naming the first few, of the images below `count` of which `holds` is true.
void warn_of_images(Monitor& monitor, Index count, const std::function<bool(Index)>& holds,
                    std::string_view what);

}  // namespace tomolith
