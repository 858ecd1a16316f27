// Neither format can be entered in the middle, while a stack is read by rows and by many threads.
#include <bzlib.h>
#include <fmt/format.h>
#include <zlib.h>

#include "tomolith/core/error.hpp"
#include "tomolith/io/mrc/header.hpp"
#include "tomolith/io/output.hpp"

namespace tomolith::io::mrc {
namespace {

constexpr Index piece_bytes = 1 << 20;

enum class Step { going, ended, failed };

struct Gzip : z_stream {
  Gzip() : z_stream{} { inflateInit2(this, 16 + MAX_WBITS); }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { inflateEnd(this); }

  Step step() {
    const int status = inflate(this, Z_NO_FLUSH);
    return status == Z_STREAM_END ? Step::ended : status == Z_OK ? Step::going : Step::failed;
  }
};

struct Bzip2 : bz_stream {
  Bzip2() : bz_stream{} { BZ2_bzDecompressInit(this, 0, 0); }
  Bzip2(const Bzip2&) = delete;
  Bzip2& operator=(const Bzip2&) = delete;
  ~Bzip2() { BZ2_bzDecompressEnd(this); }

  Step step() {
    const int status = BZ2_bzDecompress(this);
    return status == BZ_STREAM_END ? Step::ended : status == BZ_OK ? Step::going : Step::failed;
  }
};

/// The content of a file of one stream, or of several in a row as parallel packers write.
template <class Stream>
class Content {
 public:
  explicit Content(const File& file) : file_(file), size_(file.size()) {}

  /// Fewer than `count` bytes only at the end.
  std::string next(Index count) {
    std::string out(count, '\0');
    Index filled = 0;
    while (filled < count && (stream_ || offset_ < size_)) {
      if (!stream_) stream_.emplace();
      std::string in = file_.text(offset_, 1 << 16);
      stream_->next_in = reinterpret_cast<decltype(stream_->next_in)>(in.data());
      stream_->avail_in = in.size();
      stream_->next_out = reinterpret_cast<decltype(stream_->next_out)>(&out[filled]);
      stream_->avail_out = count - filled;
      const Step step = stream_->step();
      const Index made = count - filled - stream_->avail_out;
      if (step == Step::failed || (step == Step::going && in.empty() && made == 0))
        fail_damaged(file_.name(), "it cannot be unpacked");
      offset_ += std::ssize(in) - stream_->avail_in;
      filled += made;
      if (step == Step::ended) stream_.reset();
    }
    out.resize(filled);
    return out;
  }

  /// Reaches the checksum, unless much follows the samples.
  void finish() {
    if (stream_) next(piece_bytes);
  }

 private:
  const File& file_;
  Index size_;
  Index offset_ = 0;
  std::optional<Stream> stream_;
};

template <class Stream>
std::shared_ptr<const File> unpack_with(const File& file) {
  Content<Stream> content(file);
  std::string piece = content.next(header_bytes);
  const Layout layout(file.name(), piece);
  const Index bytes = layout.first_byte() + layout.body_bytes();
  std::error_code failure;
  std::shared_ptr<const File> copy =
      nameless_file(std::filesystem::temp_directory_path(failure), file.name(),
                    fmt::format("an unpacked copy of {} to TMPDIR", file.name().filename().string()), bytes);
  for (Index done = 0; !piece.empty(); piece = content.next(std::min(piece_bytes, bytes - done))) {
    copy->write(done, std::ssize(piece), piece.data());
    done += std::ssize(piece);
  }
  content.finish();
  return copy;
}

}  // namespace

std::shared_ptr<const File> unpack(const File& file) {
  const std::string start = file.text(0, 3);
  if (start == "\x1f\x8b\x08") return unpack_with<Gzip>(file);
  return start == "BZh" ? unpack_with<Bzip2>(file) : nullptr;
}

}  // namespace tomolith::io::mrc
