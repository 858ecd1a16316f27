#include "tomolith/io/output.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>

#include "tomolith/core/error.hpp"
#include "tomolith/io/confinement.hpp"
#include "tomolith/io/raw.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/io/zarr/zarr.hpp"

namespace tomolith::io {
namespace {

namespace fs = std::filesystem;

Path checked_target(const Path& target, Index bytes, bool overwrite) {
  require_vacant(target, overwrite);
  require_allowed_size(target, bytes);
  return fs::absolute(target);
}

class ContiguousWriter final : public FrameWriter {
 public:
  ContiguousWriter(const Path& path, const StackInfo& info, bool overwrite, Index other_bytes,
                   const std::function<Index(const Output&)>& lay_out)
      : FrameWriter(path, info),
        output_(path, bytes_of(info) + other_bytes, overwrite),
        start_(lay_out(output_)) {}

 private:
  void store(Index first, Index count, const std::byte* samples) override {
    output_.file().write(start_ + first * frame_bytes(), count * frame_bytes(), samples);
  }
  void finish() override { output_.commit(); }

  Output output_;
  Index start_;
};

}  // namespace

void require_distinct(std::vector<Path> inputs, const std::vector<Path>& outputs) {
  const std::size_t input_count = inputs.size();
  std::vector<Path> written = outputs;
  std::ranges::transform(outputs, std::back_inserter(written), companion_of);
  for (const Path& output : written) {
    for (std::size_t k = 0; k < inputs.size() && !output.empty(); ++k) {
      std::error_code missing;
      if (inputs[k].empty()) continue;
      // Replacing a store deletes all that is in it.
      const bool holds_it =
          zarr::is_store(output) && (fs::weakly_canonical(fs::absolute(inputs[k]), missing) / "")
                                        .string()
                                        .starts_with((fs::canonical(output, missing) / "").string());
      if (holds_it || fs::equivalent(output, inputs[k], missing) ||
          fs::absolute(output).lexically_normal() == fs::absolute(inputs[k]).lexically_normal()) {
        throw InputError(fmt::format("the output {} is {}; choose another name", output.string(),
                                     k < input_count ? "an input" : "another output too"));
      }
    }
    inputs.push_back(output);
  }
}

void fail_existing(const Path& target) {
  throw FileError(fmt::format("{} exists already; give --overwrite or another name", target.string()));
}

void require_vacant(const Path& target, bool overwrite) {
  require_allowed(target);
  std::error_code failure;
  if (!fs::exists(fs::symlink_status(target, failure))) {
    if (failure == std::errc::filename_too_long) fail_writing(target, ENAMETOOLONG);
    return;
  }
  if (const auto status = fs::status(target, failure); fs::exists(status) && !fs::is_regular_file(status)) {
    throw FileError(fmt::format("{} exists and is not a regular file; choose another name", target.string()));
  }
  if (!overwrite) fail_existing(target);
}

bool move_into_place(const Path& from, const Path& target, bool overwrite) {
  if (!overwrite) {
    if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, target.c_str(), RENAME_NOREPLACE) == 0) return true;
    // NFS and some others lack that flag, and leave only a look before the step.
    std::error_code ignored;
    if (fs::exists(fs::symlink_status(target, ignored))) return false;
  }
  if (std::rename(from.c_str(), target.c_str()) != 0) fail_writing(target, errno);
  return true;
}

Temporary::Temporary(const Path& folder, const Path& target, Index bytes) {
  const Path place = fs::absolute(folder.empty() ? "." : folder);
  require_allowed(place);
  std::error_code failure;
  if (!fs::is_directory(place, failure)) {
    if (failure == std::errc::permission_denied) fail_writing(target, EACCES);
    throw FileError(fmt::format("cannot write {}: there is no folder {}; create it first", target.string(),
                                folder.string()));
  }
  // Some network file systems report a capacity of 0.
  const fs::space_info space = fs::space(place, failure);
  if (!failure && space.capacity > 0 && std::cmp_less(space.available, bytes)) {
    throw FileError(fmt::format(
        "cannot write {}: it needs {}, but the disk has {} free; free some space or write to another disk",
        target.string(), format_bytes(bytes), format_bytes(static_cast<Index>(space.available))));
  }
  path_ = place / fmt::format(".{:.40}-{:08x}.partial", target.stem().string(), std::random_device()());
}

Temporary::~Temporary() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::shared_ptr<const File> nameless_file(const Path& folder, const Path& name, const Path& purpose,
                                          Index bytes) {
  const Temporary place(folder, purpose, bytes);
  return std::shared_ptr<const File>(new File(File::create(place.path(), name)));
}

Output::Output(const Path& target, Index bytes, bool overwrite)
    : target_(checked_target(target, bytes, overwrite)),
      overwrite_(overwrite),
      temporary_(target.parent_path(), target, bytes),
      file_(File::create(temporary_.path(), target)) {}

void Output::commit() {
  file_.close();
  if (!move_into_place(temporary_.path(), target_, overwrite_)) fail_existing(file_.name());
}

void write_text(const Path& target, std::string_view text, bool overwrite) {
  Output output(target, std::ssize(text), overwrite);
  output.file().write(0, std::ssize(text), text.data());
  output.commit();
}

FrameWriter::FrameWriter(Path target, const StackInfo& info)
    : target_(std::move(target)), frame_bytes_(bytes_of(info) / info.shape.z), written_(info.shape.z) {}

void FrameWriter::write(Index first, Index count, const std::byte* samples) {
  if (committed_) throw InputError(fmt::format("{} is committed already", target_.string()));
  if (count == 0) return;
  Range{first, first + count}.within(std::ssize(written_), "frames");
  store(first, count, samples);
  std::fill_n(written_.begin() + first, count, true);
}

void FrameWriter::commit() {
  if (committed_) return;
  const auto missing = std::ranges::find_if(written_, [](const auto& flag) { return !flag; });
  if (missing != written_.end()) {
    throw FileError(fmt::format("{} is not whole: frame {} of {} was never written", target_.string(),
                                missing - written_.begin(), written_.size()));
  }
  finish();
  committed_ = true;
}

std::unique_ptr<Writer> contiguous_writer(const Path& target, const StackInfo& info, bool overwrite,
                                          Index other_bytes,
                                          const std::function<Index(const Output&)>& lay_out) {
  return std::make_unique<ContiguousWriter>(target, info, overwrite, other_bytes, lay_out);
}

}  // namespace tomolith::io
