#include "tomolith/compute/host_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "tomolith/core/codec.hpp"
#include "tomolith/core/error.hpp"

namespace tomolith {
namespace {

constexpr Index huge_page = Index{2} << 20;

/// The number after the word `key` in a file of the kernel's, or without a key its first word.
std::optional<Index> read_number(const std::filesystem::path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  Index number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// Containers and batch systems limit memory through cgroup v2, at any level above the process.
Index control_group_room(Index room) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::")) continue;
    std::filesystem::path folder = "/sys/fs/cgroup";
    for (const auto& name : std::filesystem::path(line.substr(3))) {
      folder /= name.relative_path();
      if (const auto limit = read_number(folder / "memory.max")) {
        room = std::min(room, *limit - read_number(folder / "memory.stat", "anon").value_or(0));
      }
    }
  }
  return room;
}

}  // namespace

Index total_host_memory() { return Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

Index free_host_memory() {
  return control_group_room(
      1024 * read_number("/proc/meminfo", "MemAvailable:").value_or(total_host_memory() / 1024));
}

void* allocate_host(Index bytes) {
  const bool large = bytes >= 2 * huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? huge_page : 64, bytes) != 0) return nullptr;
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

std::shared_ptr<std::byte> allocate_shared_host(Index bytes) {
  void* memory = allocate_host(bytes);
  if (memory == nullptr) {
    throw MemoryError("the host has no room for " + format_bytes(bytes) + ", with " +
                      format_bytes(free_host_memory()) + " free");
  }
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace tomolith
