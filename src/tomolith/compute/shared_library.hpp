#pragma once

#include <atomic>

namespace tomolith {

/// Opens `library` for good and finds `name` in it. Throws `DeviceError` with the loader's reason.
void* load_symbol(const char* library, const char* name);

/// A function of a library that is opened on the first call, so that a program starts without it.
template <class Signature>
class LazyFunction;

template <class R, class... P>
class LazyFunction<R(P...)> {
 public:
  constexpr LazyFunction(const char* library, const char* name) : library_(library), name_(name) {}

  void* load() {
    if (address_ == nullptr) address_ = load_symbol(library_, name_);
    return address_;
  }
  R operator()(P... arguments) { return reinterpret_cast<R (*)(P...)>(load())(arguments...); }

 private:
  const char* library_;
  const char* name_;
  std::atomic<void*> address_ = nullptr;
};

/// Within a namespace, hides the C function `name` behind one that loads it from `library`.
#define TOMOLITH_LAZY(library, name) inline constinit LazyFunction<decltype(::name)> name(library, #name)

}  // namespace tomolith
