#pragma once

#include <map>
#include <optional>
#include <vector>

#include "tomolith/io/file.hpp"

namespace tomolith::io {

/// An axis of an array, other than its rows and columns.
struct Axis {
  std::string name;
  Index extent = 1;
};

/// What `--dataset` says of a hyperstack, such as "c=1,t=0".
class AxisChoice {
 public:
  AxisChoice(Path file, std::string_view text);

  /// The place given for `axis`, which is then no longer part of the choice.
  std::optional<Index> take(const Axis& axis);
  /// The place along each of `axes`, but nothing for the one that the frames run along. Throws with the
  /// choices unless at most one long axis is left open, and all that was given is used.
  std::vector<std::optional<Index>> fix(const std::vector<Axis>& axes);
  /// The numbers of the chosen frames, where the last axis runs fastest.
  std::vector<Index> frames(const std::vector<Axis>& axes);

 private:
  Path file_;
  std::map<std::string, Index> places_;
};

}  // namespace tomolith::io
