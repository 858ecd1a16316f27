#include "tomolith/core/monitor.hpp"

#include <utility>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

thread_local Monitor* innermost = nullptr;

}  // namespace

void Monitor::check() {
  if (cancelled()) throw Cancelled();
}

Monitor& Monitor::silent() {
  static Monitor monitor;
  return monitor;
}

Interruptible::Interruptible(Monitor& monitor) : outer_(std::exchange(innermost, &monitor)) {}

Interruptible::~Interruptible() { innermost = outer_; }

Monitor& Interruptible::monitor() { return innermost != nullptr ? *innermost : Monitor::silent(); }

}  // namespace tomolith
