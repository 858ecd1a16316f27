#include "tomolith/pipeline/stage.hpp"

#include <algorithm>

namespace tomolith {

void Batcher::put(Index count, const std::function<void(Index, const View<float>&)>& write) {
  detail::require_part(filled_, count, left_);
  for (Index done = 0; done < count;) {
    if (!slab_) slab_.emplace(ports_.device(), Shape{std::min(full_.z, left_), full_.y, full_.x});
    const Index frames = std::min(count - done, slab_->shape.z - filled_);
    write(done, slab_->floats().frames(filled_, frames));
    done += frames, filled_ += frames;
    if (filled_ < slab_->shape.z) return;
    left_ -= std::exchange(filled_, 0);
    ports_.push(std::move(*slab_));
    slab_.reset();
  }
}

void Batcher::put(const View<const float>& frames) {
  put(frames.shape().z,
      [&](Index first, const View<float>& part) { copy(frames.frames(first, part.shape().z), part); });
}

}  // namespace tomolith
