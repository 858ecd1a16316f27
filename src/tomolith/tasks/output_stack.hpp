#pragma once

#include <atomic>
#include <mutex>

#include "tomolith/io/record.hpp"
#include "tomolith/tasks/resources.hpp"
#include "tomolith/tasks/stream.hpp"

namespace tomolith {

/// Throws for a range without a type that needs one.
void require_consistent(const EncodingOptions& encoding);

/// A command's output, as `create_shared_stack` makes it, in the type that its encoding asks for. All its
/// frames share one range. Where that is not given, they wait in a nameless file until `commit` knows it.
class OutputStack final : public Writer {
 public:
  /// `info` is that of the frames as they come, of which this rank writes `own`, by default all. Collective,
  /// as is `commit`.
  OutputStack(const OutputOptions& output, StackInfo info, WriterOptions options,
              const ResourceOptions& resources, Monitor& monitor, std::optional<Range> own = {});

  void write(Index first, Index count, const std::byte* samples) override;
  void commit() override;

  /// Set by `commit`, if values became integers.
  const std::optional<Scaling>& scaling() const { return scaling_; }

 private:
  using Ends = std::array<double, 2>;

  void create(const std::optional<Ends>& range);
  void encode(Index first, Index count, const std::byte* samples);
  Ends range_of_all();

  std::filesystem::path path_;
  StackInfo in_;
  DataType type_;
  WriterOptions options_;
  ResourceOptions resources_;
  Monitor& monitor_;
  Range own_;
  Index frame_bytes_;
  io::Meaning meaning_;
  bool converts_ = false;
  std::optional<Ends> range_;
  std::unique_ptr<Writer> target_;

  std::shared_ptr<const io::File> waiting_;
  std::mutex mutex_;
  std::vector<bool> is_waiting_;
  Ends seen_{codec::unbounded, -codec::unbounded};

  std::atomic<Index> clipped_ = 0;
  std::optional<Scaling> scaling_;
};

}  // namespace tomolith
