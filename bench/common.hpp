#pragma once

// What the benchmark programs share. Each takes NAME=VALUE arguments and prints one JSON object.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>
#include <span>
#include <vector>

#include "tomolith/compute/array.hpp"
#include "tomolith/core/stopwatch.hpp"

namespace tomolith::bench {

/// The median, after a run to warm up.
inline double time_runs(const Device& device, Index runs, const std::function<void()>& work) {
  std::vector<double> seconds;
  for (Index run = 0; run <= runs; ++run) {
    const Stopwatch clock;
    work();
    device.finish();
    if (run > 0) seconds.push_back(clock.seconds());
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

inline void fill_with_noise(const View<float>& array) {
  stream_in(array.as<std::byte>(), [&](Index first, Index count, std::byte* host) {
    std::minstd_rand random(first + 1);
    for (float& value : std::span(reinterpret_cast<float*>(host), count * array.shape().frame_size()))
      value = random() * 0x1p-30F - 1;
  });
}

template <class T>
double relative_error(const std::vector<float>& actual, const std::vector<T>& truth) {
  double miss = 0;
  double norm = 0;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    miss += std::pow(actual[i] - truth[i], 2);
    norm += std::pow(truth[i], 2);
  }
  return std::sqrt(miss / norm);
}

/// The body of `main`.
template <class Settings>
int run_with(int count, char** arguments, void (*run)(const Settings&)) {
  try {
    Settings settings;
    const Options options(&settings);
    for (const std::string_view argument : std::span(arguments, count).subspan(1)) {
      options.set(argument.substr(0, argument.find('=')), argument.substr(argument.find('=') + 1));
    }
    run(settings);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace tomolith::bench
