#pragma once

#include <string_view>

#include "tomolith/core/shape.hpp"

namespace tomolith {

/// Where a solver's state is kept, as bytes that are read back in the order written.
class Checkpoint {
 public:
  virtual ~Checkpoint() = default;

  /// Whether there is a state to resume from, which `read` then gives.
  virtual bool can_resume() = 0;
  virtual void read(void* bytes, Index count) = 0;
  /// Whether it is time to save. If so, `write` takes the state, and `commit` makes it the one to resume
  /// from.
  virtual bool is_due() = 0;
  virtual void write(const void* bytes, Index count) = 0;
  virtual void commit() = 0;
};

/// How long work reports to its caller and is stopped. The library prints nothing itself.
/// Any thread may call any method. This base class ignores everything and never cancels.
class Monitor {
 public:
  virtual ~Monitor() = default;

  /// At least `fraction` of the whole call, from 0 to 1, is done. Threads may report out of order.
  virtual void progress(double /*fraction*/) {}
  /// A solver has finished iteration `number`, counted from 1, with this relative residual.
  virtual void iteration(Index /*number*/, double /*residual*/) {}
  /// Something was assumed or derived that the user did not state.
  virtual void note(std::string_view /*text*/) {}
  /// The result may not be what the user expects.
  virtual void warn(std::string_view /*text*/) {}
  virtual bool cancelled() { return false; }

  /// Whether a solver should end now, with the iterate it has.
  virtual bool satisfied() { return false; }
  /// Null if a solver is to keep none.
  virtual Checkpoint* checkpoint() { return nullptr; }

  /// Throws `Cancelled` if the caller asked to stop.
  void check();

  static Monitor& silent();
};

/// Shows a part of a job to the monitor of the whole: its progress fills `[from, to]`.
class PartMonitor : public Monitor {
 public:
  PartMonitor(Monitor& whole, double from, double to) : whole_(whole), from_(from), to_(to) {}

  void progress(double fraction) override { whole_.progress(from_ + fraction * (to_ - from_)); }
  void iteration(Index number, double residual) override { whole_.iteration(number, residual); }
  void note(std::string_view text) override { whole_.note(text); }
  void warn(std::string_view text) override { whole_.warn(text); }
  bool cancelled() override { return whole_.cancelled(); }
  bool satisfied() override { return whole_.satisfied(); }
  Checkpoint* checkpoint() override { return whole_.checkpoint(); }

 private:
  Monitor& whole_;
  double from_;
  double to_;
};

/// While one exists, the long loops that this thread starts on a device end with `Cancelled` once `monitor`
/// asks.
class Interruptible {
 public:
  explicit Interruptible(Monitor& monitor);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  /// The monitor of this thread's innermost scope.
  static Monitor& monitor();

 private:
  Monitor* outer_;
};

}  // namespace tomolith
