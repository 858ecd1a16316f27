#pragma once

#include <sstream>

#include "support/support.hpp"
#include "tomolith/compute/array.hpp"

namespace tomolith::test {

/// The devices named in TOMOLITH_DEVICES, separated by commas, or else all that work here.
inline std::vector<std::string> device_names() {
  std::vector<std::string> names;
  if (const char* list = std::getenv("TOMOLITH_DEVICES")) {
    std::istringstream text(list);
    for (std::string name; std::getline(text, name, ',');) names.push_back(name);
    return names;
  }
  for (const DeviceInfo& info : list_devices()) {
    if (info.problem.empty()) names.push_back(info.name);
  }
  return names;
}

/// The fixture of a test that runs on every device.
class DeviceTest : public ::testing::TestWithParam<std::string> {
 protected:
  Device device = Device::open({GetParam()});
};

inline std::string device_label(const ::testing::TestParamInfo<std::string>& info) {
  std::string label = info.param;
  std::erase(label, ':');
  return label;
}

}  // namespace tomolith::test

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
/// Declares the fixture `Name`, whose TEST_Ps run on every device.
#define DEVICE_SUITE(Name)                                                                \
  class Name : public ::tomolith::test::DeviceTest {};                                    \
  INSTANTIATE_TEST_SUITE_P(, Name, ::testing::ValuesIn(::tomolith::test::device_names()), \
                           ::tomolith::test::device_label)
// NOLINTEND(bugprone-macro-parentheses)
