#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <zmq.hpp>

#include "tomolith/pipeline/stage.hpp"
#include "tomolith/remote/frames.hpp"

namespace tomolith::remote {

using Json = nlohmann::json;

/// One ZeroMQ frame: the head's length in four bytes, the head as JSON, and the payload.
class Message {
 public:
  /// The payload is still to be filled. The head gets the version.
  explicit Message(Json head, Index payload_bytes = 0);
  Message(Json head, std::string_view payload);
  /// Throws `InputError` for one that is malformed, too large or of another version.
  static Message decode(zmq::message_t bytes);

  const Json& head() const { return head_; }
  std::string type() const { return head_.at("type"); }
  std::span<std::byte> payload() {
    return std::span(bytes_.data<std::byte>(), bytes_.size()).subspan(start_);
  }
  std::string_view text() const { return bytes_.to_string_view().substr(start_); }
  Index cost() const { return static_cast<Index>(bytes_.size() - start_) + message_cost; }
  /// Throws unless the head describes frames that fill the payload.
  Frames frames() const;

  zmq::message_t release() && { return std::move(bytes_); }

 private:
  Message() = default;

  Json head_;
  zmq::message_t bytes_;
  std::size_t start_ = 0;
};

Json head_of(const char* type, const Frames& frames);

Json to_json(const Items& items);
Items items_from(const Json& head);

/// The head that tells of an exception, and the reverse.
Json error_head(const std::exception_ptr& error);
[[noreturn]] void throw_error(const Json& head);

}  // namespace tomolith::remote
