#pragma once

#include <exception>

#include "tomolith/io/format.hpp"

struct tiff;

namespace tomolith::io {

/// libtiff at work on a `File`. Its messages are kept, not printed.
class Tiff {
 public:
  /// `mode` is as for TIFFOpen. What libtiff appends to a new file goes to `end` and on.
  Tiff(const File& file, const char* mode, Index end);
  Tiff(const Tiff&) = delete;
  Tiff& operator=(const Tiff&) = delete;
  ~Tiff();

  tiff* get() const { return handle_; }
  /// Throws with libtiff's reason unless `succeeded`, or if it was refused any bytes.
  void check(bool succeeded) const;
  /// Enters a strip of `bytes` at `offset` in the current directory, for the caller to fill.
  void reserve_strip(Index offset, Index bytes);

 private:
  struct Callbacks;

  const File& file_;
  bool writing_;
  Index position_ = 0;
  Index end_;
  bool reserving_ = false;
  std::string message_;
  std::exception_ptr failure_;
  tiff* handle_ = nullptr;
};

Contents open_tiff(const Path& path, const std::string& dataset);
std::unique_ptr<Writer> create_tiff(const Path& path, const StackInfo& info, const WriterOptions& options);
std::unique_ptr<Writer> create_tiff_folder(const Path& path, const StackInfo& info,
                                           const WriterOptions& options);

}  // namespace tomolith::io
