#include "tomolith/align/shift.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/align/correlate/overlap.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {

ShiftSearch::ShiftSearch(const Device& device, Shape images, const ShiftOptions& options)
    : search_(std::make_shared<OverlapSearch>(device, images, options)), refine_(options.refine) {}

std::vector<Match> ShiftSearch::find(const View<const float>& references, const View<const float>& images,
                                     const View<const float>& mask) const {
  const Index count = references.shape().z;
  if (count != 1 && count != images.shape().z) {
    throw InputError(fmt::format("there are {} references for {} images; give one each, or one for all",
                                 count, images.shape().z));
  }
  std::vector<Match> matches = count == 1 ? search_->find_all(search_->prepare(references, mask), images)
                                          : search_->find_each(references, images, mask);
  for (Index first = 0; refine_ && first < images.shape().z; first += search_->batch()) {
    const Index size = std::min(search_->batch(), images.shape().z - first);
    const std::span<Match> run = std::span(matches).subspan(first, size);
    search_->adopt(
        refine_motions(count == 1 ? references : references.frames(first, size), images.frames(first, size),
                       motions_of(run), {.tolerance = last_step}, mask),
        run);
  }
  return matches;
}

std::vector<Match> find_shifts(const View<const float>& references, const View<const float>& images,
                               const ShiftOptions& options, const View<const float>& mask) {
  if (images.shape().z == 0) return {};
  return ShiftSearch(images.device(), images.shape(), options).find(references, images, mask);
}

}  // namespace tomolith
