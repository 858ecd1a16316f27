#pragma once

#include <atomic>
#include <vector>

#include "tomolith/io/file.hpp"
#include "tomolith/io/stack.hpp"

namespace tomolith::io {

[[noreturn]] void fail_existing(const Path& target);

/// Throws if something is at `target` that must not be replaced.
void require_vacant(const Path& target, bool overwrite);

/// Throws if an output is an input or another output, whatever `--overwrite` says. Empty names are skipped.
void require_distinct(std::vector<Path> inputs, const std::vector<Path>& outputs);

/// Renames `from`. Returns false if `target` exists and `overwrite` is not set.
bool move_into_place(const Path& from, const Path& target, bool overwrite);

/// A hidden name in `folder` for the `bytes` of an output while it is written. What is there goes with this
/// object.
class Temporary {
 public:
  /// Throws if the folder is missing or lacks the space.
  Temporary(const Path& folder, const Path& target, Index bytes);
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

/// A file in `folder` that goes when it is closed, even in a run that is killed. Throws like `Temporary` for
/// the `bytes` of `purpose`. Later messages call it `name`.
std::shared_ptr<const File> nameless_file(const Path& folder, const Path& name, const Path& purpose,
                                          Index bytes);

/// A file of at least `bytes` that appears as `target` only on `commit`.
class Output {
 public:
  Output(const Path& target, Index bytes, bool overwrite);

  const File& file() const { return file_; }
  const Path& temporary_path() const { return temporary_.path(); }
  void commit();

 private:
  Path target_;
  bool overwrite_;
  Temporary temporary_;
  File file_;
};

void write_text(const Path& target, std::string_view text, bool overwrite);

/// The base of every writer: it checks the calls, and that no frame is left out.
class FrameWriter : public Writer {
 public:
  void write(Index first, Index count, const std::byte* samples) final;
  void commit() final;

 protected:
  FrameWriter(Path target, const StackInfo& info);

  const Path& target() const { return target_; }
  Index frame_bytes() const { return frame_bytes_; }

 private:
  virtual void store(Index first, Index count, const std::byte* samples) = 0;
  virtual void finish() = 0;

  Path target_;
  Index frame_bytes_;
  std::vector<std::atomic<bool>> written_;
  bool committed_ = false;
};

/// Makes a file whose frames follow one another. `lay_out` writes all else, and returns where they start.
std::unique_ptr<Writer> contiguous_writer(const Path& target, const StackInfo& info, bool overwrite,
                                          Index other_bytes,
                                          const std::function<Index(const Output&)>& lay_out);

}  // namespace tomolith::io
