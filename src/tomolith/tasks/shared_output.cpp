#include "tomolith/tasks/shared_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "tomolith/io/format.hpp"
#include "tomolith/io/output.hpp"

namespace tomolith {
namespace {

/// In each round, every rank offers a few frames or says that it has no more.
class Funnel final : public Writer {
 public:
  Funnel(Ranks& ranks, Index frame_bytes, std::unique_ptr<Writer> target)
      : ranks_(ranks), frame_bytes_(frame_bytes), target_(std::move(target)), buffers_(ranks.size()) {}

  void write(Index first, Index count, const std::byte* samples) override {
    const Index most = std::max<Index>(1, round_bytes / (ranks_.size() * frame_bytes_));
    const std::scoped_lock lock(mutex_);
    for (Index done = 0; done < count; done += most)
      play_round({first + done, first + std::min(count, done + most)}, samples + done * frame_bytes_);
  }

  void commit() override {
    while (play_round({0, 0}, nullptr)) {
    }
    if (target_) target_->commit();
  }

 private:
  static constexpr Index round_bytes = Index{64} << 20;

  /// Returns whether any rank had frames.
  bool play_round(Range own, const std::byte* samples) {
    const std::vector<Range> offers = ranks_.gather(own);
    Ranks::Sent sent(ranks_.size());
    Ranks::Received received(ranks_.size());
    if (!target_) sent.front() = {samples, static_cast<std::size_t>(own.size() * frame_bytes_)};
    for (Index rank = 1; target_ && rank < ranks_.size(); ++rank) {
      buffers_[rank].resize(offers[rank].size() * frame_bytes_);
      received[rank] = buffers_[rank];
    }
    ranks_.exchange(sent, received);
    for (Index rank = 0; target_ && rank < ranks_.size(); ++rank)
      target_->write(offers[rank].begin, offers[rank].size(), rank == 0 ? samples : buffers_[rank].data());
    return std::ranges::any_of(offers, &Range::size);
  }

  Ranks& ranks_;
  Index frame_bytes_;
  std::unique_ptr<Writer> target_;
  std::vector<std::vector<std::byte>> buffers_;
  std::mutex mutex_;
};

class FolderPart final : public Writer {
 public:
  FolderPart(Ranks& ranks, Range own, const io::Path& path, StackInfo info, WriterOptions options)
      : ranks_(ranks), first_(own.begin) {
    require_one_folder(path);
    keep_views(info.metadata, own.indices());
    info.shape.z = own.size();
    options.first_number += own.begin * options.number_step;
    if (own.size() > 0) part_ = create_stack(path, info, options);
    ranks_.wait_for_all();
  }

  void write(Index first, Index count, const std::byte* samples) override {
    part_->write(first - first_, count, samples);
  }

  void commit() override {
    // The first rank makes a new folder, and the others add to it.
    for (const bool is_turn : {ranks_.is_first(), !ranks_.is_first()}) {
      ranks_.wait_for_all();
      if (is_turn && part_) part_->commit();
    }
  }

 private:
  /// Slices would otherwise be scattered over the machines' own disks.
  void require_one_folder(const io::Path& path) const {
    std::optional<io::Temporary> mark;
    if (ranks_.is_first()) {
      const io::Path folder = path.has_filename() ? path : path.parent_path();
      mark.emplace(is_directory(folder) ? folder : folder.parent_path(), path, 0);
      io::File::create(mark->path(), path).close();
    }
    const io::Path name = ranks_.broadcast(mark ? mark->path().string() : "");
    if (!exists(name)) {
      throw FileError(
          fmt::format("rank {} sees another {} than rank 0; write to a shared disk, or to one file",
                      ranks_.rank(), name.parent_path().string()));
    }
    ranks_.wait_for_all();
  }

  Ranks& ranks_;
  Index first_;
  std::unique_ptr<Writer> part_;
};

}  // namespace

std::unique_ptr<Writer> funnel(Ranks& ranks, Index frame_bytes, std::unique_ptr<Writer> target) {
  if (ranks.size() == 1) return target;
  return std::make_unique<Funnel>(ranks, frame_bytes, std::move(target));
}

std::unique_ptr<Writer> create_shared_stack(Ranks& ranks, Range own, const std::filesystem::path& path,
                                            const StackInfo& info, const WriterOptions& options) {
  if (ranks.size() > 1 && ranks.follow(io::names_folder(path)))
    return std::make_unique<FolderPart>(ranks, own, path, info, options);
  std::unique_ptr<Writer> target = ranks.is_first() ? create_stack(path, info, options) : nullptr;
  ranks.wait_for_all();
  return funnel(ranks, info.shape.frame_size() * size_of(info.type), std::move(target));
}

}  // namespace tomolith
