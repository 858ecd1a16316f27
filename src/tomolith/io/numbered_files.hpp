#pragma once

#include "tomolith/io/file.hpp"
#include "tomolith/io/stack.hpp"

namespace tomolith::io {

/// A file's name with at most one counter, "%i" or "%d" or zero-padded as in "%04i". "%%" is a percent sign.
class CountedName {
 public:
  explicit CountedName(std::string_view pattern);

  bool counts() const { return digits_.has_value(); }
  Path at(Index number) const;

 private:
  std::string before_;
  std::optional<int> digits_;
  std::string after_;
};

/// Writes a file for each frame, in the format of the name's extension. They all appear on `commit`.
std::unique_ptr<Writer> create_numbered(const CountedName& name, const StackInfo& info,
                                        const WriterOptions& options);

}  // namespace tomolith::io
