#pragma once

#include "tomolith/tasks/catalogue/catalogue.hpp"

namespace tomolith::catalogue {

/// Some frames of a stack.
struct Chosen {
  static Chosen all_of(const std::shared_ptr<const Reader>& stack) {
    const Shape shape = stack->info().shape;
    return {stack, {Range{0, shape.z}.indices(), {0, shape.y}, {0, shape.x}}};
  }
  Shape shape() const { return {std::ssize(region.frames), region.rows.size(), region.columns.size()}; }

  std::shared_ptr<const Reader> stack;
  Region region;
};

/// The properties of the task `read`.
struct Read {
  std::string path;
  Index start = 0;
  std::optional<Index> number;
  Index step = 1;
  Index y = 0;
  std::optional<Index> height;

  void declare(Options& options);
  Chosen open(Files& files) const;
};

/// Those of `write`.
struct Write {
  std::string filename;
  Index first = 0;
  Index step = 1;
  EncodingOptions encoding;

  void declare(Options& options);
  std::shared_ptr<Writer> create(Files& files, const Items& items,
                                 const ResourceOptions& resources = ResourceOptions()) const;
};

Stage reading(const Chosen& chosen);
Stage writing(const std::shared_ptr<Writer>& writer, const Items& items);

}  // namespace tomolith::catalogue
