#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <map>
#include <numbers>

#include "tomolith/compute/fft.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/tasks/catalogue/catalogue.hpp"
#include "tomolith/tasks/catalogue/fourier.kernel.hpp"
#include "tomolith/tomo/filter.hpp"
#include "tomolith/tomo/geometry.hpp"

namespace tomolith::catalogue {
namespace {

/// Of an item, in numbers.
struct Numbers {
  Shape shape;
  int parts;

  Numbers(Shape its_shape, int its_parts) : shape(its_shape), parts(its_parts) {}
  explicit Numbers(const Items& items) : shape(items.shape), parts(items.is_complex ? 2 : 1) {
    shape.x /= parts;
  }
  Items items() const { return {{shape.z, shape.y, shape.x * parts}, 0, parts == 2}; }
};

void reframe(const View<const float>& in, Numbers from, const View<float>& out, Numbers to, double factor) {
  launch(out.device(), kernels::reframe_numbers, {out.shape().z, to.shape.y, to.shape.x}, out, to.shape,
         to.parts, in, from.shape, from.parts, in.shape().z / from.shape.z, static_cast<float>(factor));
}

/// In place, over the last `rank` axes of each item. It keeps a plan for each size of batch.
class Transformer {
 public:
  Transformer(Index depth, int rank, bool is_inverse) : depth_(depth), rank_(rank), is_inverse_(is_inverse) {}

  void run(const View<float>& batch) {
    const Index run = rank_ == 3 ? depth_ : batch.shape().z;
    for (Index first = 0; first < batch.shape().z; first += run) {
      const View<Complex> part = batch.frames(first, run).as<Complex>();
      const Fft& fft = plans_.try_emplace(run, batch.device(), part.shape(), rank_).first->second;
      is_inverse_ ? fft.inverse(part) : fft.forward(part);
    }
  }

 private:
  Index depth_;
  int rank_;
  bool is_inverse_;
  std::map<Index, Fft> plans_;
};

void declare_rank(Options& options, Index& rank) {
  options.add("dimensions", rank, codec::integer(1, 3), "Over each row, each frame or each volume");
}

struct Forward {
  Index rank = 1;
  bool pads = false;
  std::array<std::optional<Index>, 3> sizes;  ///< x, y, z

  void declare(Options& options) {
    declare_rank(options, rank);
    options.add("auto-zeropadding", pads, codec::flag(), "Pad with zeros to a power of two");
    options.add("size-x", sizes[0], count_codec(), "Pad to this width");
    options.add("size-y", sizes[1], count_codec(), "Pad to this height");
    options.add("size-z", sizes[2], count_codec(), "Pad to this depth");
  }

  Stage prepare(Inputs in) const {
    const Numbers from(in[0]);
    Numbers to{from.shape, 2};
    for (Index axis = 0; Index * side : {&to.shape.x, &to.shape.y, &to.shape.z}) {
      const std::optional<Index> size = sizes.at(axis);
      if (size && (axis >= rank || *size < *side))
        throw InputError(fmt::format("size-{} must be at least {}, and its axis one of the dimensions",
                                     "xyz"[axis], *side));
      if (axis++ < rank)
        *side = size.value_or(pads ? static_cast<Index>(std::bit_ceil<std::uint64_t>(*side)) : *side);
    }
    return {to.items(), [from, to, count = static_cast<int>(rank)](const Device&) -> Step {
              return [from, to, transformer = Transformer(to.shape.z, count, false)](
                         Batches batches, const View<float>& out) mutable {
                reframe(batches[0], from, out, to, 1);
                transformer.run(out);
              };
            }};
  }
};

struct Inverse {
  Index rank = 1;
  std::optional<Index> width;
  std::optional<Index> height;

  void declare(Options& options) {
    declare_rank(options, rank);
    options.add("crop-width", width, count_codec(0), "The columns to keep (default or 0: all)");
    options.add("crop-height", height, count_codec(0), "The rows to keep (default or 0: all)");
  }

  Stage prepare(Inputs in) const {
    if (!in[0].is_complex) throw InputError("its input is real; put fft before it");
    const Numbers from(in[0]);
    const auto kept = [](std::optional<Index> count, Index size, const char* what) {
      return Range{0, count.value_or(0) > 0 ? *count : size}.within(size, what).size();
    };
    const Numbers to{{from.shape.z, kept(height, from.shape.y, "rows"), kept(width, from.shape.x, "columns")},
                     1};
    const double factor =
        1 / static_cast<double>(from.shape.x * (rank > 1 ? from.shape.y : 1) * (rank > 2 ? from.shape.z : 1));
    return {.out = to.items(),
            .step = [=, count = static_cast<int>(rank)](const Device&) -> Step {
              return [=, transformer = Transformer(from.shape.z, count, true)](
                         Batches batches, const View<float>& out) mutable {
                const Array<float> spectra(out.device(), batches[0].shape());
                copy(batches[0], spectra);
                transformer.run(spectra);
                reframe(spectra, from, out, to, factor);
              };
            },
            .memory = [bytes = in[0].bytes()](const Device&, Index batch) { return 2 * batch * bytes; }};
  }
};

enum class Ramp { from_real, plain, butterworth, hamming };

struct RampFilter {
  Ramp ramp = Ramp::from_real;
  double scale = 1;
  double cutoff = 0.5;
  double order = 4;

  void declare(Options& options) {
    options.add("filter", ramp,
                codec::choice<Ramp>({{"ramp-fromreal", Ramp::from_real},
                                     {"ramp", Ramp::plain},
                                     {"butterworth", Ramp::butterworth},
                                     {"hamming", Ramp::hamming}}),
                "The first is the ramp that leaves no offset");
    options.add("scale", scale, float_codec(), "A factor");
    options.add("cutoff", cutoff, codec::positive(), "For butterworth and hamming, in cycles per pixel");
    options.add("order", order, codec::positive(100), "For butterworth");
  }

  double window(double frequency) const {
    if (ramp == Ramp::butterworth) return 1 / (1 + std::pow(frequency / cutoff, 2 * order));
    if (ramp == Ramp::hamming)
      return frequency < cutoff ? 0.54 + 0.46 * std::cos(std::numbers::pi * frequency / cutoff) : 0;
    return 1;
  }

  Stage prepare(Inputs in) const {
    if (!in[0].is_complex) throw InputError("its input is real; put fft before it");
    const Index length = in[0].shape.x / 2;
    if (length > Geometry::longest_side)
      throw InputError(fmt::format("a row has at most {} numbers", Geometry::longest_side));
    const std::vector<double> exact = filter_response({Filter::ramp}, length);
    std::vector<float> gains(2 * length);
    for (Index k = 0; k < length; ++k) {
      const double frequency = static_cast<double>(std::min(k, length - k)) / static_cast<double>(length);
      gains[2 * k] = gains[2 * k + 1] =
          static_cast<float>(scale * (ramp == Ramp::from_real ? exact[k] : frequency * window(frequency)));
    }
    return {like(in[0]), [gains](const Device& device) -> Step {
              return [table = std::make_shared<Array<float>>(to_device(device, gains))](
                         Batches from, const View<float>& out) {
                launch(out.device(), kernels::weigh_frequencies, out.shape(), out, from[0], *table);
              };
            }};
  }
};

}  // namespace

void add_fourier_tasks(Catalogue& all, const Setting& /*setting*/) {
  all.push_back(task_type<Forward>({{"fft"}, "The complex spectrum"}));
  all.push_back(task_type<Inverse>({{"ifft"}, "The real part of its inverse"}));
  all.push_back(task_type<RampFilter>({{"filter"}, "Multiplies the spectrum of each row by a ramp"}));
}

}  // namespace tomolith::catalogue
