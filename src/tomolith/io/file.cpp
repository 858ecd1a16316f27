#include "tomolith/io/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "tomolith/core/error.hpp"
#include "tomolith/io/confinement.hpp"

namespace tomolith::io {
namespace {

std::string cause_of(int error_number) { return lower_case(std::generic_category().message(error_number)); }

int open_regular(const Path& path) {
  require_allowed(path);
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_reading(path, errno);
  struct stat status{};
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) return descriptor;
  close(descriptor);
  throw FileError(
      fmt::format("cannot read {}: it is not a regular file; name a file on disk", path.string()));
}

}  // namespace

File::File(const Path& path) : File(open_regular(path), path) {}

File File::create(const Path& path, const Path& name) {
  require_allowed(path);
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) fail_writing(name, errno);
  return {descriptor, name};
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

Index File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_reading(name_, errno);
  return status.st_size;
}

void File::require(Index offset, Index count) const {
  const Index held = size();
  if (offset < 0 || count < 0 || count > held || offset > held - count) {
    fail_damaged(name_, fmt::format("it has {} bytes, but promises {} from byte {}", held, count, offset));
  }
}

void File::read(Index offset, Index count, void* out) const {
  for (Index done = 0; done < count;) {
    const Index moved = pread(descriptor_, static_cast<char*>(out) + done, count - done, offset + done);
    if (moved < 0 && errno != EINTR) fail_reading(name_, errno);
    if (moved == 0) fail_damaged(name_, fmt::format("it ends before byte {}", offset + count));
    done += std::max<Index>(moved, 0);
  }
}

std::string File::text(Index offset, Index count) const {
  std::string bytes(std::clamp<Index>(size() - offset, 0, count), '\0');
  read(offset, std::ssize(bytes), bytes.data());
  return bytes;
}

void File::write(Index offset, Index count, const void* bytes) const {
  require_allowed_size(name_, offset + count);
  for (Index done = 0; done < count;) {
    const Index moved =
        pwrite(descriptor_, static_cast<const char*>(bytes) + done, count - done, offset + done);
    if (moved < 0 && errno != EINTR) fail_writing(name_, errno);
    if (moved == 0) fail_writing(name_, ENOSPC);
    done += std::max<Index>(moved, 0);
  }
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail_writing(name_, errno);
}

void fail_reading(const Path& name, int error_number) {
  const char* remedy = "check the disk that holds it";
  if (error_number == ENOENT || error_number == ENOTDIR) remedy = "check the path";
  if (error_number == EACCES) remedy = "check its permissions";
  if (error_number == EMFILE) remedy = "raise the limit with 'ulimit -n'";
  throw FileError(fmt::format("cannot read {}: {}; {}", name.string(), cause_of(error_number), remedy));
}

void fail_writing(const Path& name, int error_number) {
  const char* remedy = "choose another place for the output";
  if (error_number == ENOSPC || error_number == EDQUOT) remedy = "free some space or write to another disk";
  if (error_number == EFBIG)
    remedy = "raise the limit with 'ulimit -f', or write to a folder or another disk";
  throw FileError(fmt::format("cannot write {}: {}; {}", name.string(), cause_of(error_number), remedy));
}

void fail_damaged(const Path& name, std::string_view cause) {
  throw FileError(fmt::format("{} is cut off or damaged: {}; copy or write it again", name.string(), cause));
}

void require_allowed_size(const Path& name, Index bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_greater(bytes, limit.rlim_cur))
    fail_writing(name, EFBIG);
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  return text;
}

std::string extension_of(const Path& path) { return lower_case(path.extension()); }

Path unpacked_name(Path path) {
  if (extension_of(path) == ".gz" || extension_of(path) == ".bz2") path.replace_extension();
  return path;
}

}  // namespace tomolith::io
