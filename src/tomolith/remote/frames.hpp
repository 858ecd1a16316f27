#pragma once

#include <string>

#include "tomolith/core/data_type.hpp"

namespace tomolith::remote {

// The protocol's limits, which docs/daemon.md lists.
inline constexpr int protocol_version = 1;
inline constexpr Index largest_head = Index{16} << 20;
inline constexpr Index largest_payload = Index{256} << 20;
inline constexpr Index most_streams = 16;
inline constexpr Index most_jobs = 64;
/// The bytes of a stream that may be on their way. Each message counts `message_cost` more.
inline constexpr Index window = Index{64} << 20;
inline constexpr Index message_cost = 4096;
/// Either side gives the other up after this many seconds without a message.
inline constexpr double longest_silence = 10;

/// Where the frames of a message belong. A job is a series of runs, in each of which a stream has one shape.
struct Frames {
  std::string stream;
  Index run = 0;
  Index first = 0;
  Index total = 0;  ///< The stream's frames in this run.
  Shape shape;      ///< Of these.
  DataType type = DataType::float32;

  Index bytes() const { return shape.size() * size_of(type); }
  /// How many frames of this size make a message that is large enough to be quick.
  Index usual_count() const;
};

}  // namespace tomolith::remote
