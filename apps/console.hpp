#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "tomolith/core/monitor.hpp"
#include "tomolith/core/stopwatch.hpp"

namespace tomolith::app {

/// Shows progress and warnings on standard error, keeps the notes for the closing line, and cancels on a
/// signal.
class Console final : public Monitor {
 public:
  explicit Console(bool quiet);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() override { clear_bar(); }

  void progress(double fraction) override;
  void note(std::string_view text) override;
  void warn(std::string_view text) override;
  bool cancelled() override;

  /// From now on, it prints nothing.
  void mute() { quiet_ = muted_ = true; }
  /// Prints a line now, unless it is quiet and the line is not `urgent`.
  void say(std::string_view text, bool urgent = false);
  /// Prints `summary` and what was assumed.
  void close(const std::string& summary);

  double seconds() const { return clock_.seconds(); }
  const std::vector<std::string>& notes() const { return notes_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  /// The signal that asked to stop, or 0.
  static int signal();

 private:
  void clear_bar();

  bool quiet_;
  bool muted_ = false;
  bool terminal_;
  Stopwatch clock_;
  std::mutex mutex_;
  std::vector<std::string> notes_;
  std::vector<std::string> warnings_;
  double fraction_ = 0;
  double shown_at_ = 0;
  bool bar_is_up_ = false;
};

/// "0.42 s", "3 min 5 s"
std::string format_seconds(double seconds);

}  // namespace tomolith::app
