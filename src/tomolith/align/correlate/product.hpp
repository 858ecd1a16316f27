#pragma once

#include "tomolith/align/correlate/pixels.hpp"

namespace tomolith {

/// The length of a stored reference of `size` pixels, which 0 fills up.
Index product_pitch(Index size);

/// The most bytes that `multiply_frames` needs for each image.
Index product_bytes(Index references, Index size, Index element_size);

/// The products of `images`, less their means, with `references`, which are standardised and 0 where `pixels`
/// do not count. The result is (piece, image, reference), and is still to be added over the pieces.
template <class T>
Array<T> multiply_frames(const View<const T>& images, const View<const Moments<T>>& moments,
                         const View<const T>& references, const Pixels<T>& pixels);

}  // namespace tomolith
