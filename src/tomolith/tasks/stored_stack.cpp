#include "tomolith/tasks/stored_stack.hpp"

#include "tomolith/io/reader.hpp"

namespace tomolith {
namespace {

class StoredStack final : public io::FrameReader {
 public:
  StoredStack(StackInfo info, std::shared_ptr<const Store> store)
      : FrameReader({std::move(info), "frames in memory"}), store_(std::move(store)) {}

 private:
  void fetch(std::span<const Index> frames, Range rows, Range columns, std::byte* out) const override {
    const Shape shape = info().shape;
    const Index size = size_of(info().type);
    const Index run = columns.size() == shape.x ? rows.size() : 1;
    for (const Index frame : frames) {
      for (Index row = rows.begin; row < rows.end; row += run, out += run * columns.size() * size)
        store_->read(((frame * shape.y + row) * shape.x + columns.begin) * size, run * columns.size() * size,
                     out);
    }
  }

  std::shared_ptr<const Store> store_;
};

}  // namespace

std::shared_ptr<const Reader> stored_stack(StackInfo info, std::shared_ptr<const Store> store) {
  return std::make_shared<StoredStack>(std::move(info), std::move(store));
}

}  // namespace tomolith
