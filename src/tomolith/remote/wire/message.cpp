#include "tomolith/remote/wire/message.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "tomolith/core/error.hpp"
#include "tomolith/core/json_limits.hpp"
#include "tomolith/io/record.hpp"

namespace tomolith::remote {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t length_bytes = 4;
constexpr Index largest_count = INT32_MAX;

Index count_at(const Json& value, const char* what, Index least) {
  if (!value.is_number_integer() || value.get<Index>() < least || value.get<Index>() > largest_count)
    throw InputError(fmt::format("{} must be a whole number from {} to {}", what, least, largest_count));
  return value.get<Index>();
}

Shape shape_at(const Json& sides) {
  if (!sides.is_array() || sides.size() != 3) throw InputError("a shape has three sides");
  return {count_at(sides[0], "a side", 1), count_at(sides[1], "a side", 1), count_at(sides[2], "a side", 1)};
}

}  // namespace

Index Frames::usual_count() const {
  return std::max<Index>(1, (Index{2} << 20) / (shape.frame_size() * size_of(type)));
}

Message::Message(Json head, Index payload_bytes) : head_(std::move(head)) {
  head_["version"] = protocol_version;
  std::string text = head_.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (std::ssize(text) > largest_head || payload_bytes > largest_payload) {
    throw InputError(
        fmt::format("a message holds at most {} of description and {} of data, such as one frame",
                    format_bytes(largest_head), format_bytes(largest_payload)));
  }
  text.resize(round_up(std::ssize(text) + 4, 16) - 4, ' ');
  const auto length = static_cast<std::uint32_t>(text.size());
  start_ = length_bytes + length;
  bytes_.rebuild(start_ + payload_bytes);
  std::memcpy(bytes_.data(), &length, length_bytes);
  std::memcpy(bytes_.data<char>() + length_bytes, text.data(), length);
}

Message::Message(Json head, std::string_view payload) : Message(std::move(head), std::ssize(payload)) {
  std::ranges::copy(payload, bytes_.data<char>() + start_);
}

Message Message::decode(zmq::message_t bytes) {
  std::uint32_t length = 0;
  if (bytes.size() >= length_bytes) std::memcpy(&length, bytes.data(), length_bytes);
  Message message;
  message.start_ = length_bytes + length;
  if (message.start_ > bytes.size()) throw InputError("a message is shorter than its head");
  if (length > largest_head + 16 || static_cast<Index>(bytes.size() - message.start_) > largest_payload)
    throw InputError("a message is too large");
  message.head_ =
      Json::parse(within_json_limits(bytes.to_string_view().substr(length_bytes, length)), nullptr, false);
  if (!message.head_.is_object() || !message.head_["type"].is_string())
    throw InputError("a message's head is no JSON object with a type");
  if (message.head_["version"] != protocol_version)
    throw InputError(fmt::format("the other side speaks protocol {}, and this one {}",
                                 message.head_["version"].dump().substr(0, 20), protocol_version));
  message.bytes_ = std::move(bytes);
  return message;
}

Frames Message::frames() const {
  const std::string type = head_.at("dtype");
  if (type != "uint16" && type != "float32") throw InputError("frames are uint16 or float32");
  Frames frames{head_.at("stream"),
                count_at(head_.at("run"), "run", 0),
                count_at(head_.at("first"), "first", 0),
                count_at(head_.at("total"), "total", 1),
                shape_at(head_.at("shape")),
                type == "uint16" ? DataType::uint16 : DataType::float32};
  const Shape shape = frames.shape;
  const Index bytes = std::ssize(text());
  if (shape.frame_size() > largest_payload || frames.bytes() != bytes)
    throw InputError(
        fmt::format("{} frames of {} do not have the {} bytes that came", type, to_string(shape), bytes));
  if (frames.first + shape.z > frames.total)
    throw InputError(fmt::format("frames {} to {} lie beyond the total of {}", frames.first,
                                 frames.first + shape.z, frames.total));
  return frames;
}

Json head_of(const char* type, const Frames& frames) {
  return {{"type", type},
          {"stream", frames.stream},
          {"run", frames.run},
          {"first", frames.first},
          {"total", frames.total},
          {"shape", {frames.shape.z, frames.shape.y, frames.shape.x}},
          {"dtype", to_string(frames.type)}};
}

Json to_json(const Items& items) {
  return {{"shape", {items.shape.z, items.shape.y, items.shape.x}},
          {"count", items.count},
          {"complex", items.is_complex},
          {"metadata", io::to_record(items.metadata)},
          {"numbering", {items.numbering.first_number, items.numbering.number_step}}};
}

Items items_from(const Json& head) {
  const Json& numbering = head.at("numbering");
  return {shape_at(head.at("shape")),
          count_at(head.at("count"), "count", 1),
          head.at("complex"),
          io::from_record("the daemon's result", head.at("metadata").get<std::string>()),
          {.first_number = count_at(numbering.at(0), "a number", 0),
           .number_step = count_at(numbering.at(1), "a step", 1)}};
}

Json error_head(const std::exception_ptr& error) {
  const auto head = [](const char* kind, std::string_view text) {
    constexpr std::size_t longest = 4096;
    return Json{{"type", "error"}, {"kind", kind}, {"message", text.substr(0, longest)}};
  };
  try {
    std::rethrow_exception(error);
  } catch (const InputError& cause) {
    return head("input", cause.what());
  } catch (const Json::exception& cause) {
    return head("input", fmt::format("a message is malformed: {}", cause.what()));
  } catch (const MemoryError& cause) {
    return head("memory", cause.what());
  } catch (const std::bad_alloc&) {
    return head("memory", "out of memory");
  } catch (const Cancelled&) {
    return head("failure", "the job was stopped");
  } catch (const std::exception& cause) {
    return head("failure", cause.what());
  }
}

void throw_error(const Json& head) {
  const std::string text = "on the daemon: " + head.at("message").get<std::string>();
  if (head.at("kind") == "input") throw InputError(text);
  if (head.at("kind") == "memory") throw MemoryError(text);
  throw Error(text);
}

}  // namespace tomolith::remote
