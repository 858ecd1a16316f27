#pragma once

#include "tomolith/io/stack.hpp"

namespace tomolith::io {

using SharedReader = std::shared_ptr<const Reader>;

/// What is known of a stack once it is open.
struct Header {
  StackInfo info;
  std::string description;
  std::vector<std::string> notes;
};

/// The base of every reader: it keeps the header and checks the region asked for.
class FrameReader : public Reader {
 public:
  const StackInfo& info() const final { return header_.info; }
  std::string description() const final { return header_.description; }
  std::vector<std::string> notes() const final { return header_.notes; }
  void read(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const final;

 protected:
  explicit FrameReader(Header header) : header_(std::move(header)) {}

  Index region_bytes(Range rows, Range columns) const {
    return rows.size() * columns.size() * size_of(info().type);
  }

 private:
  /// The region lies within the stack and is not empty.
  virtual void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const = 0;

  Header header_;
};

/// `stack` with frames and rows exchanged, which turns sinograms into projections.
SharedReader swap_frames_and_rows(SharedReader stack);

/// `stack` under another header, with its last row first.
SharedReader reverse_rows(SharedReader stack, Header header);

/// The `frames` of `stack`, in that order, under another header. It gets their count.
SharedReader take_frames(SharedReader stack, std::vector<Index> frames, Header header);

/// The frames of `parts`, one after another. They agree in frame size and type, and add up to the header's
/// shape.
SharedReader concatenate(std::vector<SharedReader> parts, Header header);

}  // namespace tomolith::io
