#include "tomolith/core/monitor.hpp"

#include "tomolith/core/error.hpp"

namespace tomolith {

void Monitor::check() {
  if (cancelled()) throw Cancelled();
}

Monitor& Monitor::silent() {
  static Monitor monitor;
  return monitor;
}

}  // namespace tomolith
