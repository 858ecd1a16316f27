// The filters that need no plug-in. Their numbers and parameters are those registered with The HDF Group.
#include <fmt/format.h>
#include <hdf5.h>

#include "tomolith/io/hdf5.hpp"

namespace tomolith::io::hdf5 {
namespace {

enum : H5Z_filter_t {
  bzip2 = 307,
  lzf = 32000,
  blosc = 32001,
  lz4 = 32004,
  bitshuffle = 32008,
  zstd = 32015
};

/// Null for a filter that only the library can apply.
decoders::Decoder decoder_for(H5Z_filter_t filter, std::span<const unsigned> parameters) {
  const auto parameter = [&](std::size_t i) -> Index { return i < parameters.size() ? parameters[i] : 0; };
  // clang-format off
  switch (filter) {
    case H5Z_FILTER_DEFLATE: return decoders::zlib;
    case H5Z_FILTER_SHUFFLE: return decoders::shuffle(parameter(0));
    case H5Z_FILTER_FLETCHER32: return decoders::fletcher32;
    case bzip2: return decoders::bzip2;
    case lzf: return decoders::lzf;
    case blosc: return decoders::blosc;
    case lz4: return decoders::lz4_blocks;
    case zstd: return decoders::zstd;
    case bitshuffle: break;
    default: return nullptr;
  }
  // clang-format on
  using decoders::Packing;
  const std::map<Index, Packing> packings{{0, Packing::none}, {2, Packing::lz4}, {3, Packing::zstd}};
  if (!packings.contains(parameter(4))) return nullptr;
  return decoders::bitshuffle(parameter(2), parameter(3), packings.at(parameter(4)));
}

/// A decoder as the library calls it. It is not told the size of a chunk, and so tries ever larger ones.
template <H5Z_filter_t Filter>
std::size_t apply(unsigned flags, std::size_t count, const unsigned* parameters, std::size_t bytes,
                  std::size_t* capacity, void** buffer) try {
  const decoders::Decoder decode = decoder_for(Filter, {parameters, count});
  if ((flags & H5Z_FLAG_REVERSE) == 0 || !decode) return 0;
  constexpr std::size_t largest_chunk = std::size_t{1} << 32;
  for (std::size_t room = 4 * bytes + 4096; room < 4 * largest_chunk; room *= 4) {
    std::unique_ptr<void, herr_t (*)(void*)> out(H5allocate_memory(room, false), H5free_memory);
    if (!out) break;
    const decoders::Made made =
        decode({static_cast<const std::byte*>(*buffer), bytes}, {static_cast<std::byte*>(out.get()), room});
    if (!made) continue;
    H5free_memory(std::exchange(*buffer, out.release()));
    *capacity = room;
    return *made;
  }
  return 0;
} catch (const std::exception&) {
  return 0;
}

template <H5Z_filter_t... Filters>
bool register_among(H5Z_filter_t wanted) {
  const auto enter = [](H5Z_filter_t filter, H5Z_func_t function) {
    const H5Z_class2_t entry{H5Z_CLASS_T_VERS,     filter,  0,       1,
                             "Tomolith's decoder", nullptr, nullptr, function};
    return H5Zregister(&entry) >= 0;
  };
  return ((wanted == Filters && enter(Filters, apply<Filters>)) || ...);
}

}  // namespace

std::vector<decoders::Decoder> require_filters(Id dataset, const std::string& name) {
  const Handle creation(H5Dget_create_plist(dataset));
  std::vector<decoders::Decoder> steps;
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 64> title{};
    std::array<unsigned, 8> parameters{};
    std::size_t count = parameters.size();
    const H5Z_filter_t filter = H5Pget_filter2(creation, i, nullptr, &count, parameters.data(),
                                               title.size() - 1, title.data(), nullptr);
    steps.push_back(decoder_for(filter, parameters));
    // One that is there stays: another part of this process may write with it, and ours only decode.
    if (H5Zfilter_avail(filter) > 0) continue;
    if (steps.back() && register_among<bzip2, lzf, blosc, lz4, bitshuffle, zstd>(filter)) continue;
    const std::string_view text = title.data();
    throw FileError(fmt::format(
        "{} needs HDF5 filter {} ({}), which is not installed; point HDF5_PLUGIN_PATH at its plug-in",
        place_of(dataset, name), filter, text.empty() ? "unnamed" : text.substr(0, text.find(';'))));
  }
  return steps;
}

}  // namespace tomolith::io::hdf5
