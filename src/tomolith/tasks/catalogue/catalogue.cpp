#include "tomolith/tasks/catalogue/catalogue.hpp"

#include <fmt/format.h>

#include <limits>

#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"

namespace tomolith::catalogue {

void Files::note_input(const std::filesystem::path& path) {
  io::require_distinct({path}, outputs);
  inputs.push_back(path);
}

void Files::note_output(const std::filesystem::path& path) {
  outputs.push_back(path);
  io::require_distinct(inputs, outputs);
}

Shape real_shape(Inputs in, bool images_only) {
  for (const Items& items : in) {
    if (items.is_complex) throw InputError("its input is complex; put ifft before it");
    if (images_only && items.shape.z > 1)
      throw InputError(fmt::format("it takes images, and these are volumes of {}; put slice before it",
                                   to_string(items.shape)));
  }
  return in[0].shape;
}

void require_alike(Inputs in) {
  for (std::size_t k = 1; k < in.size(); ++k) {
    if (in[k].shape != in[0].shape || in[k].is_complex != in[0].is_complex) {
      throw InputError(fmt::format("input {} has {}items of {}, but input 0 {}items of {}", k,
                                   in[k].is_complex ? "complex " : "", to_string(in[k].shape),
                                   in[0].is_complex ? "complex " : "", to_string(in[0].shape)));
    }
  }
}

Codec<Index> count_codec(Index least) { return codec::integer(least, 1'000'000'000); }

Codec<double> float_codec() {
  return codec::real(-std::numeric_limits<float>::max(), std::numeric_limits<float>::max());
}

}  // namespace tomolith::catalogue
