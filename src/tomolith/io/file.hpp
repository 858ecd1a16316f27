#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tomolith/core/shape.hpp"

namespace tomolith::io {

using Path = std::filesystem::path;

/// An open file without a position, so that many threads can share it. Every failure is a `FileError`.
class File {
 public:
  /// Opens a regular file for reading.
  explicit File(const Path& path);
  /// Takes over `descriptor`. Messages call the file `name`.
  File(int descriptor, Path name) : descriptor_(descriptor), name_(std::move(name)) {}
  /// Makes a new file at `path`, which messages call `name`.
  static File create(const Path& path, const Path& name);

  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const Path& name() const { return name_; }
  Index size() const;
  /// Throws unless the file holds `count` bytes from `offset`.
  void require(Index offset, Index count) const;
  void read(Index offset, Index count, void* out) const;
  /// Up to `count` bytes, fewer where the file ends.
  std::string text(Index offset, Index count) const;
  void write(Index offset, Index count, const void* bytes) const;
  /// Network file systems may report a failed write only here.
  void close();

 private:
  int descriptor_;
  Path name_;
};

[[noreturn]] void fail_reading(const Path& name, int error_number);
[[noreturn]] void fail_writing(const Path& name, int error_number);
[[noreturn]] void fail_damaged(const Path& name, std::string_view cause);

/// Throws if the process may not make a file of `bytes`. The kernel would answer such a write with a signal.
void require_allowed_size(const Path& name, Index bytes);

std::string lower_case(std::string text);
/// In lower case, with its dot.
std::string extension_of(const Path& path);
/// Without a final .gz or .bz2.
Path unpacked_name(Path path);

}  // namespace tomolith::io
