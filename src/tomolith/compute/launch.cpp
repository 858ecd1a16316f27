#include "tomolith/compute/launch.hpp"

#include <fmt/format.h>

#include "tomolith/compute/backend.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {

Index KernelCall::group_count() const {
  return is_group() ? shape.size() : dialect::min<Index>(dialect::segment_count(shape), dialect::most_groups);
}

void require_device(const Device& owner, const Device& user) {
  if (!owner.shares_memory_with(user)) {
    throw InputError(fmt::format("an array on {} cannot be used on {}; copy it there first",
                                 owner.info().name, user.info().name));
  }
}

double detail::run(const Device& device, const KernelCall& call) {
  return call.shape.size() == 0 ? 0 : device.backend().launch(call);
}

}  // namespace tomolith
