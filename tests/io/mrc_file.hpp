#pragma once

#include "io/files.hpp"

namespace tomolith::test {

/// An MRC file put together at the byte offsets of the specification.
struct MrcFile {
  MrcFile(Shape stored, int mode, bool is_big = false) : big(is_big) {
    for (const Index offset : {0, 28}) set<int>(offset, {int(stored.x), int(stored.y), int(stored.z)});
    set<int>(12, {mode});
    set<int>(64, {1, 2, 3});
    head.replace(208, 6, big ? "MAP \x11\x11" : "MAP DD");
  }

  template <class T>
  std::string ordered(const std::vector<T>& values) const {
    std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    for (auto word = bytes.begin(); big && word != bytes.end(); word += sizeof(T))
      std::reverse(word, word + sizeof(T));
    return bytes;
  }

  /// Offsets from 1024 on lie in the extended header, which grows to hold them.
  template <class T>
  MrcFile& set(Index offset, const std::vector<T>& values) {
    return text(offset, ordered(values));
  }
  MrcFile& text(Index offset, const std::string& bytes) {
    head.resize(std::max(head.size(), offset + bytes.size()));
    head.replace(92, 4, ordered<int>({int(head.size()) - 1024}));
    head.replace(offset, bytes.size(), bytes);
    return *this;
  }

  fs::path save(const fs::path& path, const std::string& body) const {
    write_text(path, head + body);
    return path;
  }

  bool big;
  std::string head = std::string(1024, '\0');
};

}  // namespace tomolith::test
