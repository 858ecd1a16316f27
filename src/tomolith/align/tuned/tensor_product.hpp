#pragma once

#include "tomolith/core/shape.hpp"

namespace tomolith {
class Device;
}

namespace tomolith::tensor {

/// What `multiply_frames` computes, with pointers into a CUDA device.
struct FrameProduct {
  const float* images;
  const float* moments;  ///< Four for each image: two that add up to its mean, and its deviation.
  const float* usage;    ///< NaN at the pixels that do not count, or null.
  Index size;            ///< Of an image.
  const float* references;
  Index pitch;  ///< Of the references, which 0 fills up to an even count.
  Index piece;  ///< The pixels of one sum.
  Shape shape;  ///< (piece, image, reference)
  float* products;
};

/// Queues it, or returns false if the GPU cannot.
bool multiply_on_tensor_cores(const Device& device, const FrameProduct& product);

/// Queues it on a `cudaStream_t` of the current GPU, which is Ampere or later.
void queue_product(const FrameProduct& product, void* stream);

}  // namespace tomolith::tensor
