#include "tomolith/tasks/checkpoint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

// The file is this line, the identity's text and a zero byte, its norms as doubles, and the solver's state.
constexpr std::string_view kind = "Tomolith checkpoint ";
constexpr std::string_view format = "1\n";
constexpr double norm_tolerance = 1e-4;

std::string header_of(const Identity& identity) {
  return fmt::format("{}{}{}", kind, format, identity.text) + '\0';
}

}  // namespace

CheckpointFile::CheckpointFile(std::filesystem::path path, double interval, Identity identity,
                               Monitor& monitor)
    : PartMonitor(monitor, 0, 1),
      path_(std::move(path)),
      interval_(interval),
      identity_(std::move(identity)) {
  const io::Output trial(path_, 0, true);  // Fails now, and not after the first interval.
  if (!std::filesystem::exists(path_)) return;
  saved_.emplace(path_);
  const std::string header = header_of(identity_);
  const std::string found = saved_->text(0, std::ssize(header));
  if (!found.starts_with(kind))
    throw FileError(fmt::format("{} exists and is no checkpoint; choose another name", path_.string()));
  if (!found.substr(kind.size()).starts_with(format))
    throw FileError(fmt::format("the checkpoint {} has a later format; update Tomolith", path_.string()));
  position_ = std::ssize(header);
  const auto matches = [&](double norm) {
    double stored = 0;
    CheckpointFile::read(&stored, sizeof stored);
    return std::abs(stored - norm) <= norm_tolerance * norm;
  };
  if (found != header || !std::ranges::all_of(identity_.norms, matches)) {
    throw InputError(
        fmt::format("the checkpoint {} belongs to other data or options; delete it or choose another name",
                    path_.string()));
  }
  monitor.note(fmt::format("resumed from {}", path_.string()));
}

void CheckpointFile::read(void* bytes, Index count) {
  saved_->read(position_, count, bytes);
  position_ += count;
}

bool CheckpointFile::is_due() {
  if (since_save_.seconds() < interval_) return false;
  saved_.reset();
  next_.emplace(path_, 0, true);
  position_ = 0;
  const std::string header = header_of(identity_);
  write(header.data(), std::ssize(header));
  write(identity_.norms.data(), std::ssize(identity_.norms) * Index{sizeof(double)});
  return true;
}

void CheckpointFile::write(const void* bytes, Index count) {
  check();
  next_->file().write(position_, count, bytes);
  position_ += count;
}

void CheckpointFile::commit() {
  next_->commit();
  next_.reset();
  since_save_ = {};
}

}  // namespace tomolith
