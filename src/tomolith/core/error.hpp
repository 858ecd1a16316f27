#pragma once

#include <stdexcept>

namespace tomolith {

/// The base of all that the library throws. A message names the cause and, where there is one, the remedy.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An argument, an option or the content of the data cannot be used.
struct InputError : Error {
  using Error::Error;
};

/// A file is missing, damaged or cannot be written.
struct FileError : Error {
  using Error::Error;
};

/// A device or a budget has too little memory.
struct MemoryError : Error {
  using Error::Error;
};

/// A device is absent or its driver reported a failure.
struct DeviceError : Error {
  using Error::Error;
};

/// The caller's `Monitor` asked to stop.
struct Cancelled : Error {
  Cancelled() : Error("interrupted") {}
};

}  // namespace tomolith
