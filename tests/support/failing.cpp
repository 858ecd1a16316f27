// Preloaded into a program, this makes one call fail. FAILING_KIND is one of the kinds below, and FAILING_AT
// counts its calls from the program's first read. With 0, their count goes to the file FAILING_COUNT at the
// end.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <new>
#include <string_view>

namespace {

/// Smaller ones come from memory that the process holds already. Destructors in nlohmann-json ask for some.
constexpr std::size_t least_object = 1024;

std::atomic<bool> has_started = false;
std::atomic<long> calls = 0;

bool is_turn_of(std::string_view kind) {
  static const std::string_view chosen = std::getenv("FAILING_KIND");
  static const long turn = std::strtol(std::getenv("FAILING_AT"), nullptr, 10);
  if (!has_started || kind != chosen) return false;
  const long call = ++calls;
  // A pool that is refused an array frees what it can and asks again.
  return call == turn || (kind == "array" && turn > 0 && call > turn);
}

/// Any call to the files is also a moment for a kill.
bool file_call_fails(std::string_view kind, int reason) {
  has_started = true;
  if (is_turn_of("kill")) std::raise(SIGKILL);
  if (!is_turn_of(kind)) return false;
  errno = reason;
  return true;
}

template <class Function>
Function* real(Function& /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

[[gnu::destructor]] void report() {
  if (const char* name = std::getenv("FAILING_COUNT")) std::ofstream(name) << calls;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,misc-new-delete-overloads)
void* operator new(std::size_t bytes) {
  void* memory = bytes >= least_object && is_turn_of("object") ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

extern "C" {

int posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) noexcept {
  return is_turn_of("array") ? ENOMEM : real(posix_memalign, "posix_memalign")(memory, alignment, bytes);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* how, void* (*work)(void*), void* data) noexcept {
  return is_turn_of("thread") ? EAGAIN : real(pthread_create, "pthread_create")(thread, how, work, data);
}

ssize_t pread(int file, void* bytes, std::size_t count, off_t place) {
  return file_call_fails("read", EIO) ? -1 : real(pread, "pread")(file, bytes, count, place);
}

ssize_t pwrite(int file, const void* bytes, std::size_t count, off_t place) {
  return file_call_fails("write", ENOSPC) ? -1 : real(pwrite, "pwrite")(file, bytes, count, place);
}

int ftruncate(int file, off_t length) noexcept {
  return file_call_fails("write", ENOSPC) ? -1 : real(ftruncate, "ftruncate")(file, length);
}

int mkdir(const char* name, mode_t mode) noexcept {
  return file_call_fails("write", ENOSPC) ? -1 : real(mkdir, "mkdir")(name, mode);
}

int rename(const char* from, const char* to) noexcept {
  return file_call_fails("write", ENOSPC) ? -1 : real(rename, "rename")(from, to);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,misc-new-delete-overloads)
