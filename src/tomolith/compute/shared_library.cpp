#include "tomolith/compute/shared_library.hpp"

#include <dlfcn.h>

#include "tomolith/core/error.hpp"

namespace tomolith {

void* load_symbol(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  void* symbol = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (symbol == nullptr) throw DeviceError(dlerror());
  return symbol;
}

}  // namespace tomolith
