#include "tomolith/io/imod.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tomolith/core/error.hpp"
#include "tomolith/io/angles.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/text_list.hpp"

namespace tomolith {
namespace {

bool is_usable(const ImodTransform& t) {
  const double determinant = t.a11 * t.a22 - t.a12 * t.a21;
  return std::isfinite(determinant + t.dx + t.dy) && determinant != 0;
}

ImodTransform parse_line(const io::Path& path, const io::TextList& list, const io::TextList::Line& line) {
  const auto fail = [&](const std::string& cause) {
    return InputError(fmt::format("line {} of {} {}; an .xf has 'a11 a12 a21 a22 dx dy' for each view",
                                  line.number, path.string(), cause));
  };
  const std::vector<std::string_view> words = list.words(line);
  std::array<double, 6> numbers{};
  if (words.size() != numbers.size()) throw fail(fmt::format("has {} columns", words.size()));
  std::ranges::transform(words, numbers.begin(), [&](std::string_view word) {
    const auto number = io::to_number(word);
    if (!number || !std::isfinite(*number)) throw fail(fmt::format("has '{:.40}' for a number", word));
    return *number;
  });
  const ImodTransform transform{numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]};
  if (!is_usable(transform)) throw fail("has a matrix that cannot be inverted");
  return transform;
}

}  // namespace

std::vector<ImodTransform> read_transforms(const std::filesystem::path& path) {
  const io::TextList list(path, Index{1} << 26, "list of transforms; give an .xf file");
  if (list.lines().empty())
    throw InputError(fmt::format("{} holds no transforms; give an .xf file", path.string()));
  std::vector<ImodTransform> transforms;
  transforms.reserve(list.lines().size());
  for (const io::TextList::Line& line : list.lines()) transforms.push_back(parse_line(path, list, line));
  return transforms;
}

void write_transforms(const std::filesystem::path& path, std::span<const ImodTransform> transforms,
                      bool overwrite) {
  std::string text;
  for (const ImodTransform& t : transforms) {
    if (!is_usable(t)) {
      throw InputError(fmt::format("cannot write {}: the transform of view {} cannot be inverted",
                                   path.string(), &t - transforms.data()));
    }
    text += fmt::format(" {:11.7f} {:11.7f} {:11.7f} {:11.7f} {:11.3f} {:11.3f}\n", t.a11, t.a12, t.a21,
                        t.a22, t.dx, t.dy);
  }
  io::write_text(path, text, overwrite);
}

void write_tilts(const std::filesystem::path& path, std::span<const double> radians, bool overwrite) {
  std::string text;
  for (const double& angle : radians) {
    if (!std::isfinite(angle)) {
      throw InputError(fmt::format("cannot write {}: the angle of view {} is not finite", path.string(),
                                   &angle - radians.data()));
    }
    text += fmt::format("{:10.4f}\n", angle / io::one_degree);
  }
  io::write_text(path, text, overwrite);
}

}  // namespace tomolith
