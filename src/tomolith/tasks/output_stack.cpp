#include "tomolith/tasks/output_stack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tomolith/io/format.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/io/samples.hpp"
#include "tomolith/tasks/shared_output.hpp"

namespace tomolith {
namespace {

/// Samples pass through double in runs that stay in the cache.
constexpr Index run = 2048;
constexpr Index piece_bytes = Index{2} << 20;

bool is_integer(DataType type) { return io::kind_of(type) != 'f'; }

/// Calls `use(first, values)` for each run of `count` samples.
template <class Use>
void each_run(const std::byte* samples, Index count, DataType type, const Use& use) {
  std::array<double, run> values{};
  for (Index first = 0; first < count; first += run) {
    const std::span part(values.data(), std::min(run, count - first));
    visit(type, [&]<class T>(T) {
      std::copy_n(reinterpret_cast<const T*>(samples) + first, part.size(), part.begin());
    });
    use(first, part);
  }
}

/// Stores steps from the lowest integer. Returns how many were beyond its ends, or no number.
template <class T>
Index store_steps(std::span<const double> steps, T* out) {
  constexpr int steps_in_all = 1 << 8 * sizeof(T);
  constexpr int lowest = std::is_signed_v<T> ? -steps_in_all / 2 : 0;
  constexpr double most = steps_in_all - 1;
  // Rounding errors do not put the ends of the range outside it.
  constexpr double slack = 1e-6;
  Index outside = 0;
  for (const double step : steps) {
    outside += step >= -slack && step <= most + slack ? 0 : 1;
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative.
    *out++ = static_cast<T>(lowest + static_cast<int>((step > 0 ? std::min(step, most) : 0) + 0.5));
  }
  return outside;
}

}  // namespace

void require_consistent(const EncodingOptions& encoding) {
  validated(encoding);
  if (encoding.range && !is_integer(encoding.type.value_or(DataType::float32)))
    throw InputError("--range says what integers stand for; give --dtype uint16 or --dtype uint8 too");
}

OutputStack::OutputStack(const OutputOptions& output, StackInfo info, WriterOptions options,
                         const ResourceOptions& resources, Monitor& monitor, std::optional<Range> own)
    : path_(output.path),
      in_(std::move(info)),
      type_(output.encoding.type.value_or(in_.type)),
      options_(std::move(options)),
      resources_(resources),
      monitor_(monitor),
      own_(own.value_or(Range{0, in_.shape.z})),
      frame_bytes_(in_.shape.frame_size() * size_of(in_.type)),
      meaning_(io::meaning_of(in_)),
      converts_(type_ != in_.type || output.encoding.range) {
  require_consistent(output.encoding);
  options_.overwrite = output.overwrite;
  if (converts_ && is_integer(type_) && (options_.flats || options_.darks))
    throw InputError(
        "with another range, the views would no longer fit their flats and darks; leave out --dtype");
  if (!converts_ || !is_integer(type_) || output.encoding.range) {
    create(output.encoding.range);
    return;
  }
  // What would refuse the output comes before the work, and so does a want of room for both.
  create(Ends{0, 1});
  target_.reset();
  const bool sees_output = resources.ranks->is_first() || io::names_folder(path_);
  const io::Path whole = path_.has_filename() ? path_ : path_.parent_path();
  std::error_code ignored;
  const io::Path folder = !sees_output ? std::filesystem::temp_directory_path(ignored)
                          : io::names_folder(path_) && is_directory(whole, ignored) ? whole
                                                                                    : whole.parent_path();
  waiting_ = io::nameless_file(folder, path_, path_,
                               own_.size() * (frame_bytes_ + in_.shape.frame_size() * size_of(type_)));
  is_waiting_.resize(own_.size());
}

void OutputStack::create(const std::optional<Ends>& range) {
  StackInfo info{in_.shape, type_, in_.metadata};
  if (Metadata& metadata = info.metadata; converts_ || (metadata.sample_range && !is_integer(type_))) {
    metadata.sample_range = range_ = range;
    std::erase_if(metadata.settings,
                  [](const auto& setting) { return setting.first == "dtype" || setting.first == "range"; });
    if (range && !metadata.settings.empty()) {
      metadata.settings.emplace_back("dtype", to_string(type_));
      metadata.settings.emplace_back("range", codec::interval().format(*range));
    }
  }
  target_ = create_shared_stack(*resources_.ranks, own_, path_, info, options_);
}

void OutputStack::write(Index first, Index count, const std::byte* samples) {
  if (!waiting_) return converts_ ? encode(first, count, samples) : target_->write(first, count, samples);
  if (count == 0) return;
  Range{first - own_.begin, first - own_.begin + count}.within(own_.size(), "frames");
  waiting_->write((first - own_.begin) * frame_bytes_, count * frame_bytes_, samples);
  Ends seen{codec::unbounded, -codec::unbounded};
  each_run(samples, count * in_.shape.frame_size(), in_.type, [&](Index, std::span<const double> values) {
    for (const double value : values) {
      if (std::isfinite(value)) seen = {std::min(seen[0], value), std::max(seen[1], value)};
    }
  });
  const std::scoped_lock lock(mutex_);
  seen_ = {std::min(seen_[0], seen[0]), std::max(seen_[1], seen[1])};
  std::fill_n(is_waiting_.begin() + (first - own_.begin), count, true);
}

void OutputStack::encode(Index first, Index count, const std::byte* samples) {
  const Index size = count * in_.shape.frame_size();
  const auto encoded = io::scratch(size * size_of(type_));
  const auto [lowest, highest] = io::ends_of(type_);
  const double low = range_ ? (*range_)[0] : 0;
  const double gain = range_ ? (highest - lowest) / ((*range_)[1] - low) : 1;
  each_run(samples, size, in_.type, [&](Index at, std::span<double> values) {
    for (double& value : values) value = (meaning_(value) - low) * gain;
    visit(type_, [&]<class T>(T) {
      T* out = reinterpret_cast<T*>(encoded.get()) + at;
      if constexpr (sizeof(T) <= 2) {
        clipped_ += store_steps(values, out);
      } else {
        std::ranges::copy(values, out);
      }
    });
  });
  target_->write(first, count, encoded.get());
}

OutputStack::Ends OutputStack::range_of_all() {
  if (const auto missing = std::ranges::find(is_waiting_, false); missing != is_waiting_.end()) {
    throw FileError(fmt::format("{} is not whole: frame {} was never written", path_.string(),
                                own_.begin + (missing - is_waiting_.begin())));
  }
  Ends all = seen_;
  for (const Ends& other : resources_.ranks->gather(seen_))
    all = {std::min(all[0], other[0]), std::max(all[1], other[1])};
  if (all[0] > all[1]) return {0, 1};
  for (double& end : all) end = meaning_(end);
  if (all[0] == all[1]) all[1] += std::max(1.0, std::abs(all[0]));
  return all;
}

void OutputStack::commit() {
  if (scaling_) return;
  if (waiting_) {
    create(range_of_all());
    const Index most = divide_up(piece_bytes, frame_bytes_);
    Device::cpu(resources_.threads).parallel_for(divide_up(own_.size(), most), [&](Index piece) {
      monitor_.check();
      const Index count = std::min(most, own_.size() - piece * most);
      const auto samples = io::scratch(count * frame_bytes_);
      waiting_->read(piece * most * frame_bytes_, count * frame_bytes_, samples.get());
      encode(own_.begin + piece * most, count, samples.get());
    });
    waiting_.reset();
  }
  target_->commit();
  if (!range_) return;
  Ranks& ranks = *resources_.ranks;
  scaling_ = {*range_, ranks.sum(static_cast<double>(clipped_)) / static_cast<double>(in_.shape.size())};
  if (!ranks.is_first()) return;
  monitor_.note(fmt::format("the {} samples span {:.6g} to {:.6g}; {:.3g}% of the values were clipped",
                            to_string(type_), (*range_)[0], (*range_)[1], 100 * scaling_->clipped));
}

}  // namespace tomolith
