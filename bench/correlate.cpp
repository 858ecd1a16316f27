// Times one job on images that lie on the device, and prints JSON. correlate.py adds the peers.
// Usage: tomolith_bench_correlate device=cuda job=score count=65536 size=128 references=1

#include <fmt/format.h>

#include <numbers>
#include <numeric>
#include <random>

#include "common.hpp"
#include "tomolith/align/aligner.hpp"
#include "tomolith/align/blur.hpp"
#include "tomolith/align/correlator.hpp"
#include "tomolith/align/shift.hpp"
#include "tomolith/compute/elementwise.hpp"

namespace tomolith::bench {
namespace {

enum class Job { score, search, search_each, shift, rotation, both };

struct Settings {
  Job job = Job::score;
  Index count = 65536;
  Index size = 128;
  Index references = 1;
  Index runs = 9;
  DeviceOptions device;

  void declare(Options& options) {
    options.add("job", job,
                codec::choice<Job>({{"score", Job::score},
                                    {"search", Job::search},
                                    {"search-each", Job::search_each},
                                    {"shift", Job::shift},
                                    {"rotation", Job::rotation},
                                    {"both", Job::both}}),
                "");
    options.add("count", count, codec::integer(1), "");
    options.add("size", size, codec::integer(8), "");
    options.add("references", references, codec::integer(1), "");
    options.add("runs", runs, codec::integer(1), "");
    device.declare(options);
  }
};

std::vector<float> noise(Index count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

/// `count` frames, in which those of `some` repeat.
Array<float> repeated(const Device& device, const std::vector<float>& some, Index count, Index size) {
  const Array<float> source = to_device(device, some, {std::ssize(some) / size / size, size, size});
  Array<float> all(device, {count, size, size});
  for (Index first = 0; first < count; first += source.shape().z) {
    const Index run = std::min(source.shape().z, count - first);
    copy(source.frames(0, run), all.frames(first, run));
  }
  return all;
}

Index distinct_count(const Settings& s) { return std::clamp<Index>((1 << 21) / s.size / s.size, 1, s.count); }

double pearson(const float* a, const float* b, Index size) {
  const double mean_a = std::accumulate(a, a + size, 0.0) / size;
  const double mean_b = std::accumulate(b, b + size, 0.0) / size;
  double aa = 0, bb = 0, ab = 0;
  for (Index i = 0; i < size; ++i) {
    aa += (a[i] - mean_a) * (a[i] - mean_a);
    bb += (b[i] - mean_b) * (b[i] - mean_b);
    ab += (a[i] - mean_a) * (b[i] - mean_b);
  }
  return ab / std::sqrt(aa * bb);
}

/// The mean is 10,000 times the contrast.
std::string time_scores(const Device& device, const Settings& s) {
  const Index pixels = s.size * s.size;
  const Index distinct = distinct_count(s);
  std::vector<float> reference = noise(pixels, 1);
  std::vector<float> some = noise(distinct * pixels, 2);
  for (float& value : reference) value += 1e4F;
  for (Index i = 0; i < std::ssize(some); ++i) some[i] += reference[i % pixels];
  const Array<float> images = repeated(device, some, s.count, s.size);
  const Correlator<float> correlator(repeated(device, reference, s.references, s.size));
  const Array<float> scores(device, {1, s.count, s.references});
  const double seconds = time_runs(device, s.runs, [&] { correlator.score(images, scores); });

  std::vector<double> truth(distinct);
  for (Index k = 0; k < distinct; ++k) truth[k] = pearson(reference.data(), &some[k * pixels], pixels);
  const std::vector<float> found = to_host(scores);
  double error = 0;
  for (Index i = 0; i < scores.size(); ++i) {
    const double miss = std::abs(found[i] - truth[i / s.references % distinct]);
    error = std::isnan(miss) ? INFINITY : std::max(error, miss);
  }
  return fmt::format(R"("seconds": {:.4g}, "bytes_per_second": {:.3g}, "flops": {:.3g}, "error": {:.2g})",
                     seconds, images.bytes() / seconds, 2.0 * images.size() * s.references / seconds, error);
}

/// Crops of a smooth random field, moved by up to an eighth of their side, under noise of half the contrast.
std::string time_alignment(const Device& device, const Settings& s) {
  const Shape frame{1, s.size, s.size};
  const Array<float> field = to_device(device, noise(4 * frame.size(), 1), {1, 2 * s.size, 2 * s.size});
  blur(field, 2, field);
  const double contrast = std::sqrt(dot(field, field) / field.size());
  std::mt19937 random(3);
  std::uniform_real_distribution<double> unit(-1, 1);
  const double reach = s.job == Job::rotation ? 0 : s.size / 8.0;
  const double turn = s.job == Job::rotation || s.job == Job::both ? std::numbers::pi : 0;
  const Affine crop = Affine::shift(s.size / 2.0, s.size / 2.0);
  std::vector<Motion> truth(distinct_count(s));
  std::vector<Affine> maps(truth.size());
  for (std::size_t k = 0; k < truth.size(); ++k) {
    truth[k] = {reach * unit(random), reach * unit(random), turn * unit(random)};
    maps[k] = crop * truth[k].map(frame).inverse();
  }
  const Array<float> reference(device, frame);
  const Array<float> clean(device, {std::ssize(truth), s.size, s.size});
  resample(field, {&crop, 1}, reference);
  resample(field, maps, clean);
  std::vector<float> some = to_host(clean);
  std::ranges::transform(some, noise(clean.size(), 2), some.begin(),
                         [&](float a, float b) { return a + contrast / 2 * b; });
  const Array<float> images = repeated(device, some, s.count, s.size);

  std::vector<Match> matches;
  double seconds = 0;
  if (s.job == Job::search || s.job == Job::search_each) {
    const Array<float> references =
        repeated(device, to_host(reference), s.job == Job::search ? 1 : s.count, s.size);
    seconds = time_runs(device, s.runs, [&] { matches = find_shifts(references, images); });
  } else {
    const Freedom motion = s.job == Job::shift  ? Freedom::shift
                           : s.job == Job::both ? Freedom::both
                                                : Freedom::rotation;
    const Index batch = std::min(s.count, std::max((1 << 24) / frame.size(), 2 * device.threads()));
    seconds = time_runs(device, s.runs, [&] { matches = Aligner(reference, batch, {motion}).find(images); });
  }
  double pixels = 0;
  double radians = 0;
  for (Index k = 0; k < s.count; ++k) {
    const Motion& a = matches[k].motion;
    const Motion& b = truth[k % truth.size()];
    pixels += std::pow(std::hypot(a.x - b.x, a.y - b.y), 2) / s.count;
    radians += std::pow(std::remainder(a.angle - b.angle, 2 * std::numbers::pi), 2) / s.count;
  }
  return fmt::format(R"("seconds": {:.4g}, "pixels": {:.2g}, "degrees": {:.2g})", seconds, std::sqrt(pixels),
                     std::sqrt(radians) * 180 / std::numbers::pi);
}

void run(const Settings& settings) {
  const Device device = Device::open(settings.device);
  fmt::print("{{\"device\": \"{}\", \"count\": {}, \"size\": {}, \"references\": {}, {}}}\n",
             device.info().name, settings.count, settings.size, settings.references,
             settings.job == Job::score ? time_scores(device, settings) : time_alignment(device, settings));
}

}  // namespace
}  // namespace tomolith::bench

int main(int count, char** arguments) {
  return tomolith::bench::run_with(count, arguments, tomolith::bench::run);
}
