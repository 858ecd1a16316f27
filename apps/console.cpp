#include "console.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>

namespace tomolith::app {
namespace {

std::atomic<int> stop_signal = 0;

/// Returns whether it was new.
bool add_once(std::vector<std::string>& list, std::string_view text) {
  if (std::ranges::find(list, text) != list.end()) return false;
  list.emplace_back(text);
  return true;
}

}  // namespace

std::string format_seconds(double seconds) {
  const auto whole = std::llround(seconds);
  if (whole >= 3600) return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
  if (whole >= 60) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 0);
}

Console::Console(bool quiet) : quiet_(quiet), terminal_(isatty(STDERR_FILENO) == 1) {
  // A second signal ends the program at once. One that the caller ignores, as nohup does, stays ignored.
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_handler = [](int received) { stop_signal = received; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(number, &action, nullptr);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // A write past a file size limit then fails with a reason.
}

int Console::signal() { return stop_signal; }

bool Console::cancelled() { return stop_signal != 0; }

void Console::progress(double fraction) {
  const std::scoped_lock lock(mutex_);
  const double now = seconds();
  fraction_ = std::max(fraction_, fraction);
  // A log gets a line now and then.
  if (quiet_ || fraction_ <= 0 || fraction_ >= 1 || now - shown_at_ < (terminal_ ? 0.1 : 10)) return;
  constexpr std::size_t width = 30;
  fmt::print(stderr, "{}[{:<{}}] {:3.0f}%, {} left{}", terminal_ ? "\r" : "",
             std::string(static_cast<std::size_t>(fraction_ * width), '='), width, 100 * fraction_,
             format_seconds(now * (1 - fraction_) / fraction_), terminal_ ? "\033[K" : "\n");
  shown_at_ = now;
  bar_is_up_ = terminal_;
}

void Console::say(std::string_view text, bool urgent) {
  const std::scoped_lock lock(mutex_);
  clear_bar();
  if (!quiet_ || urgent) fmt::print(stderr, "{}\n", text);
}

void Console::note(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  add_once(notes_, text);
}

void Console::warn(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  if (!add_once(warnings_, text) || muted_) return;
  clear_bar();
  fmt::print(stderr, "tomolith: warning: {}\n", text);
}

void Console::close(const std::string& summary) {
  clear_bar();
  if (quiet_ || (summary.empty() && notes_.empty())) return;
  const std::string assumed = notes_.empty() ? "" : fmt::format("Assumed: {}.", fmt::join(notes_, "; "));
  fmt::print(stderr, "{}{}{}\n", summary, summary.empty() || assumed.empty() ? "" : " ", assumed);
}

void Console::clear_bar() {
  if (bar_is_up_) std::fputs("\r\033[K", stderr);
  bar_is_up_ = false;
}

}  // namespace tomolith::app
