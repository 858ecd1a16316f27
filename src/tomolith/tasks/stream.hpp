#pragma once

// The tasks at the two ends of a graph. They move data between files and the device in pieces, on many
// threads.

#include <filesystem>
#include <functional>

#include "tomolith/io/stack.hpp"
#include "tomolith/pipeline/graph.hpp"

namespace tomolith {

/// A part of a stack.
struct Region {
  std::vector<Index> frames;
  Range rows;
  Range columns;
};

/// uint16 travels as it is, and everything else as float32.
DataType raw_type(const Reader& reader);

/// Pushes `region(0)` to `region(count - 1)` as `type`, which is the reader's own or float32.
Task read_task(std::shared_ptr<const Reader> reader, DataType type, Index count,
               std::function<Region(Index)> region);

/// The same until there is no region.
Task read_task(std::shared_ptr<const Reader> reader, DataType type,
               std::function<std::optional<Region>(Index)> region);

/// Pushes all frames as float32, `run` at a time.
Task read_frames_task(const std::shared_ptr<const Reader>& reader, Index run);

/// Writes the frames of its items one after another, or item `i` from `first_frame(i)`. Reports the share of
/// `total` as progress.
Task write_task(Writer& writer, Index total, std::function<Index(Index)> first_frame = {});

/// Gathers the frames in host memory.
class MemoryWriter final : public Writer {
 public:
  MemoryWriter(std::byte* samples, const StackInfo& info)
      : samples_(samples), frame_bytes_(info.shape.frame_size() * size_of(info.type)) {}

  void write(Index first, Index count, const std::byte* samples) override;
  void commit() override {}

 private:
  std::byte* samples_;
  Index frame_bytes_;
};

/// How the values of an output are stored.
struct EncodingOptions {
  std::optional<DataType> type;  ///< By default, as they come.
  /// What the lowest and the highest integer stand for. By default, the lowest and the highest value.
  std::optional<std::array<double, 2>> range;

  void declare(Options& options);
};

/// How values were turned into integers.
struct Scaling {
  std::array<double, 2> range{};
  double clipped = 0;  ///< The share of them that lay outside it.
};

struct OutputOptions {
  std::filesystem::path path;
  bool overwrite = false;
  EncodingOptions encoding;  ///< For `reconstruct` and `convert`.
};

/// What a command made.
struct Report {
  Shape shape;
  std::string device;
  std::vector<Timing> timings;
  std::optional<Scaling> scaling;
};

/// The options that are set, to record in an output.
std::vector<std::pair<std::string, std::string>> settings_of(std::string command, const Options& options);

}  // namespace tomolith
