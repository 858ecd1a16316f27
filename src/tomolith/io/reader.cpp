#include "tomolith/io/reader.hpp"

#include <fmt/format.h>

#include <cstring>

#include "tomolith/core/error.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/io/samples.hpp"

namespace tomolith {
namespace io {
namespace {

void require_region(Shape shape, std::span<const Index> frames, Range rows, Range columns) {
  if (rows != rows.within(shape.y, "rows") || columns != columns.within(shape.x, "columns") ||
      rows.step != 1 || columns.step != 1) {
    throw InputError("the rows and columns of a read need an end and a step of 1");
  }
  for (const Index frame : frames) {
    if (frame < 0 || frame >= shape.z)
      throw InputError(fmt::format("there is no frame {} in a stack of {}", frame, shape.z));
  }
}

class MemoryReader final : public FrameReader {
 public:
  MemoryReader(StackInfo stack, std::shared_ptr<const void> samples)
      : FrameReader({std::move(stack), "memory"}), samples_(std::move(samples)) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    const Index frame_bytes = bytes_of(info()) / info().shape.z;
    for (const Index frame : frames) {
      region_of(info(), rows, columns, out)
          .copy(static_cast<const std::byte*>(samples_.get()) + frame * frame_bytes);
      out += region_bytes(rows, columns);
    }
  }

  std::shared_ptr<const void> samples_;
};

class SwappedReader final : public FrameReader {
 public:
  SwappedReader(Header header, SharedReader stack)
      : FrameReader(std::move(header)), stack_(std::move(stack)) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    const Index width = region_bytes({0, 1}, columns);
    const Index pitch = region_bytes(rows, columns);
    each_run(frames, [&](Index position, Range run) {
      std::byte* to = out + position * pitch;
      if (rows.size() == 1 || run.size() == 1) {
        stack_->read(rows.indices(), run, columns, to);
        return;
      }
      const auto buffer = scratch(run.size() * width);
      for (Index row = rows.begin; row < rows.end; ++row, to += width) {
        stack_->read({&row, 1}, run, columns, buffer.get());
        Piece{0, width, to, pitch, run.size(), width}.copy(buffer.get());
      }
    });
  }

  SharedReader stack_;
};

class ReversedReader final : public FrameReader {
 public:
  ReversedReader(Header header, SharedReader stack)
      : FrameReader(std::move(header)), stack_(std::move(stack)) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    const Index width = region_bytes({0, 1}, columns);
    const Index height = info().shape.y;
    for (const Index frame : frames) {
      stack_->read({&frame, 1}, {height - rows.end, height - rows.begin}, columns, out);
      for (Index row = 0; row < rows.size() / 2; ++row)
        std::swap_ranges(out + row * width, out + (row + 1) * width, out + (rows.size() - 1 - row) * width);
      out += rows.size() * width;
    }
  }

  SharedReader stack_;
};

class TakenReader final : public FrameReader {
 public:
  TakenReader(Header header, SharedReader stack, std::vector<Index> frames)
      : FrameReader(std::move(header)), stack_(std::move(stack)), frames_(std::move(frames)) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    stack_->read(taken_at(frames_, frames), rows, columns, out);
  }

  SharedReader stack_;
  std::vector<Index> frames_;
};

class ConcatenatedReader final : public FrameReader {
 public:
  ConcatenatedReader(Header header, std::vector<SharedReader> parts)
      : FrameReader(std::move(header)), parts_(std::move(parts)) {
    for (const SharedReader& part : parts_) starts_.push_back(starts_.back() + part->info().shape.z);
  }

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    std::vector<Index> inner;
    for (auto next = frames.begin(); next != frames.end(); inner.clear()) {
      const Index part = std::ranges::upper_bound(starts_, *next) - starts_.begin() - 1;
      const Range held{starts_[part], starts_[part + 1]};
      for (; next != frames.end() && held.contains(*next); ++next) inner.push_back(*next - held.begin);
      parts_[part]->read(inner, rows, columns, out);
      out += std::ssize(inner) * region_bytes(rows, columns);
    }
  }

  std::vector<SharedReader> parts_;
  std::vector<Index> starts_{0};
};

}  // namespace

void FrameReader::read(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const {
  require_region(info().shape, frames, rows, columns);
  if (!frames.empty()) fetch(frames, rows, columns, out);
}

SharedReader swap_frames_and_rows(SharedReader stack) {
  Header header{stack->info(), stack->description(), stack->notes()};
  std::swap(header.info.shape.z, header.info.shape.y);
  if (auto& size = header.info.metadata.voxel_size) std::swap((*size)[0], (*size)[1]);
  return std::make_shared<SwappedReader>(std::move(header), std::move(stack));
}

SharedReader reverse_rows(SharedReader stack, Header header) {
  return std::make_shared<ReversedReader>(std::move(header), std::move(stack));
}

SharedReader take_frames(SharedReader stack, std::vector<Index> frames, Header header) {
  header.info.shape.z = std::ssize(frames);
  return std::make_shared<TakenReader>(std::move(header), std::move(stack), std::move(frames));
}

SharedReader concatenate(std::vector<SharedReader> parts, Header header) {
  return std::make_shared<ConcatenatedReader>(std::move(header), std::move(parts));
}

}  // namespace io

void Reader::read_float(std::span<const Index> frames, Range rows, Range columns, float* out) const {
  if (info().type == DataType::float32) {
    read(frames, rows, columns, reinterpret_cast<std::byte*>(out));
    return;
  }
  io::require_region(info().shape, frames, rows, columns);
  const Index region = rows.size() * columns.size();
  // Few enough frames at a time that they are still in the cache when they are converted.
  const Index batch = std::min(divide_up(1 << 18, region), std::ssize(frames));
  visit(info().type, [&]<class T>(T) {
    const auto buffer = std::make_unique_for_overwrite<T[]>(batch * region);
    for (Index first = 0; first < std::ssize(frames); first += batch) {
      const Index count = std::min(batch, std::ssize(frames) - first);
      read(frames.subspan(first, count), rows, columns, reinterpret_cast<std::byte*>(buffer.get()));
      if (info().metadata.sample_range) {
        std::transform(buffer.get(), buffer.get() + count * region, out + first * region,
                       io::meaning_of(info()));
      } else {
        std::copy_n(buffer.get(), count * region, out + first * region);
      }
    }
  });
}

std::shared_ptr<const Reader> memory_stack(StackInfo info, std::shared_ptr<const void> samples) {
  if (!io::is_possible(info.shape, info.type) || !samples) {
    throw InputError(fmt::format("a stack in memory needs samples and a shape that holds them, not {}",
                                 to_string(info.shape)));
  }
  return std::make_shared<io::MemoryReader>(std::move(info), std::move(samples));
}

}  // namespace tomolith
