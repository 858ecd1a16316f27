// libFuzzer's entry. FUZZ_TARGET names the target.

#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.hpp"
#include "tomolith/core/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const char* const name = std::getenv("FUZZ_TARGET");
  static const tomolith::fuzz::Target target = tomolith::fuzz::targets().at(name == nullptr ? "" : name);
  try {
    target({reinterpret_cast<const char*>(bytes), size});
  } catch (const tomolith::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
