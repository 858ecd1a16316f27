#include "tomolith/io/variable.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tomolith/core/codec.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith::io {

Index Variable::long_axes() const {
  return std::ranges::count_if(extents, [](Index extent) { return extent > 1; });
}

std::string Variable::description() const {
  const std::string size =
      fmt::format("{}{}", extents.empty() ? "1" : fmt::to_string(fmt::join(extents, " x ")),
                  matrix.is_dense() ? "" : ", sparse");
  return name.empty() ? size : fmt::format("{} ({})", name, size);
}

const Variable& choose(const Path& path, const std::vector<Variable>& listed, const Wanted& wanted) {
  if (listed.empty())
    throw FileError(fmt::format("{} holds no array of numbers; check what wrote it", path.string()));
  const auto suits = [&](const Variable& variable) {
    return wanted.dataset.empty() ? listed.size() == 1 || wanted.fits(variable)
                                  : variable.name == wanted.dataset;
  };
  const auto count = std::ranges::count_if(listed, suits);
  if (count == 1) return *std::ranges::find_if(listed, suits);
  std::vector<std::string> choices(std::min<std::size_t>(listed.size(), 40));
  std::transform(listed.begin(), listed.begin() + std::ssize(choices), choices.begin(),
                 std::mem_fn(&Variable::description));
  const std::string problem = wanted.dataset.empty()
                                  ? fmt::format("{} arrays that could be the {}", count, wanted.what)
                                  : fmt::format("no array of numbers named '{}'", wanted.dataset);
  throw InputError(fmt::format("{} holds {}; name one of these as the dataset: {}{}", path.string(), problem,
                               fmt::join(choices, ", "), choices.size() < listed.size() ? ", ..." : ""));
}

Index checked_count(const Path& path, const std::vector<Index>& extents, Index most) {
  Index count = 1;
  bool possible = true;
  for (const Index extent : extents)
    possible = possible && extent >= 0 && !__builtin_mul_overflow(count, extent, &count);
  if (!possible || count > most)
    fail_damaged(path, fmt::format("it promises {} numbers, which it cannot hold",
                                   extents.empty() ? "1" : fmt::to_string(fmt::join(extents, " x "))));
  return count;
}

std::pair<Numbers, std::byte*> allocate_numbers(const Path& path, DataType type, Index size,
                                                bool is_complex) {
  const Index bytes = size * size_of(type) * (is_complex ? 2 : 1);
  const std::shared_ptr<std::byte[]> memory(new (std::nothrow) std::byte[bytes]);
  if (!memory)
    throw MemoryError(
        fmt::format("the host has no room for the {} in {}", format_bytes(bytes), path.string()));
  return {{memory.get(), type, size, is_complex, memory}, memory.get()};
}

}  // namespace tomolith::io
