#include "fuzz/targets.hpp"

#include <fmt/format.h>

#include <fstream>

#include "support/support.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/io/decoders.hpp"
#include "tomolith/io/geometry_file.hpp"
#include "tomolith/io/matrices.hpp"
#include "tomolith/io/ome.hpp"
#include "tomolith/io/scan.hpp"
#include "tomolith/pipeline/description.hpp"
#include "tomolith/remote/wire/job.hpp"
#include "tomolith/tasks/alignment_file.hpp"
#include "tomolith/tasks/correction_options.hpp"

namespace tomolith::fuzz {
namespace {

/// Beside the vendors' files lie three images of 2 x 4.
struct Folder : test::Scratch {
  Folder() {
    const std::array<std::uint16_t, 8> image{1, 2, 3, 4, 5, 6, 7, 8};
    for (const char* name : {"scan_0001.tif", "scan_0002.tif", "scan_0003.tif"}) {
      const auto writer = create_stack(*this / name, {{1, 2, 4}, DataType::uint16});
      writer->write(0, 1, reinterpret_cast<const std::byte*>(image.data()));
      writer->commit();
    }
  }
};

io::Path saved(const char* name, std::string_view bytes) {
  static const Folder folder;
  std::ofstream(folder / name, std::ios::binary) << bytes;
  return folder / name;
}

/// What we wrote must be read, so a refusal is a failure too.
template <class Function>
void must_hold(const Function& holds) {
  try {
    if (holds()) return;
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
  throw std::logic_error("what was written is not what was read");
}

void graph(std::string_view text) {
  const Description description = Description::parse(text);
  const std::string json = description.json();
  if (std::ssize(json) > Description::longest_text) return;
  must_hold([&] { return Description::parse(json).nodes().size() == description.nodes().size(); });
}

/// A line with a head, then its payload up to the next "~". Without a line end, they are the message itself.
remote::Message message_of(std::string_view bytes) {
  std::string whole(bytes);
  if (const std::size_t end = bytes.find('\n'); end != std::string_view::npos) {
    const auto length = static_cast<std::uint32_t>(end);
    whole.erase(end, 1).insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  }
  return remote::Message::decode(zmq::message_t(whole));
}

/// Messages to the daemon from a job's first on, and those to a client.
void messages(std::string_view bytes) try {
  remote::Outbox outbox;
  std::optional<remote::Job> job;
  for (std::size_t at = 0, end = 0; at <= bytes.size(); at = end + 1) {
    end = std::min(bytes.find('~', at), bytes.size());
    remote::Message message = message_of(bytes.substr(at, end - at));
    if (message.type() == "error") remote::throw_error(message.head());
    if (message.head().contains("numbering")) {
      remote::to_json(remote::items_from(message.head()));
    } else if (job) {
      job->accept("peer", std::move(message));
    } else {
      job.emplace(std::move(message), "peer", outbox, 1).start();
    }
  }
} catch (const remote::Json::exception& error) {
  throw InputError(error.what());  // As the daemon does.
}

void read_corners(const Reader& stack) {
  const Shape shape = stack.info().shape;
  std::vector<float> samples(2 * 64 * 64);
  const std::array frames{Index{0}, shape.z - 1};
  stack.read_float(frames, {0, std::min<Index>(shape.y, 64)}, {0, std::min<Index>(shape.x, 64)},
                   samples.data());
  stack.read_float(frames, {shape.y - 1, shape.y}, {shape.x - 1, shape.x}, samples.data());
}

void scan(const char* name, std::string_view bytes) {
  const Scan opened = open_scan(saved(name, bytes));
  read_corners(*opened.projections);
  if (opened.flats) read_corners(*opened.flats);
}

/// A group's attributes, an array's metadata and its first chunk, with "~" between them.
void zarr(int version, std::string_view bytes) {
  static const test::Scratch folder;
  const io::Path store = folder / fmt::format("{}.zarr", version);
  std::filesystem::create_directories(store / "0");
  const std::size_t first = std::min(bytes.find('~'), bytes.size());
  const std::size_t second = std::min(bytes.find('~', first + 1), bytes.size());
  std::ofstream(store / ".zgroup") << "{}";
  std::ofstream(store / ".zattrs") << bytes.substr(0, first);
  std::ofstream(store / (version == 2 ? "0/.zarray" : "0/zarr.json"))
      << bytes.substr(0, second).substr(std::min(first + 1, second));
  std::ofstream(store / "0/0.0.0") << bytes.substr(std::min(second + 1, bytes.size()));
  read_corners(*open_stack(store));
}

void distortion(std::string_view text) {
  DistortionOptions options;
  Options(&options).set("distortion", saved("lens.txt", text).string());
}

void ome(std::string_view text) {
  constexpr Index pages = 12;
  io::AxisChoice choice("stack.tif", "image=0,c=0");
  io::Header header;
  for (const Index page :
       io::ome_pages("stack.tif", text, pages, choice, header).value_or(std::vector<Index>()))
    must_hold([&] { return page >= 0 && page < pages; });
}

/// The first byte chooses among the decoders that have framing of ours.
void chunk(std::string_view bytes) try {
  using namespace io::decoders;
  static const std::array<Decoder, 8> all{lz4_blocks,
                                          bitshuffle(2, 0, Packing::lz4),
                                          bitshuffle(4, 0, Packing::zstd),
                                          bitshuffle(3, 16, Packing::none),
                                          shuffle(4),
                                          lz4,
                                          fletcher32,
                                          crc32c};
  if (bytes.empty()) return;
  std::vector<std::byte> out(256);
  decode({&all[static_cast<unsigned char>(bytes[0]) % all.size()], 1},
         std::as_bytes(std::span(bytes).subspan(1)), out);
} catch (const io::decoders::Undecodable& error) {
  throw FileError(error.what());
}

void matrix(const char* name, std::string_view bytes) { validate(io::read_matrix(saved(name, bytes))); }

void alignment(std::string_view text) {
  const Alignment read = parse_alignment(text, Shape{2, 8, 9});
  must_hold([&] { return parse_alignment(to_json(read), {}).views.size() == read.views.size(); });
}

}  // namespace

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all{
      {"launch_line", graph},
      {"json_graph", graph},
      {"messages", messages},
      {"alignment", alignment},
      {"geometry", [](std::string_view bytes) { io::read_geometry_file(saved("poses.json", bytes)); }},
      {"mrc", [](std::string_view bytes) { scan("stack.mrc", bytes); }},
      {"npy", [](std::string_view bytes) { scan("stack.npy", bytes); }},
      {"npy_matrix", [](std::string_view bytes) { matrix("matrix.npy", bytes); }},
      {"matrix_market", [](std::string_view bytes) { matrix("matrix.mtx", bytes); }},
      {"meta_image", [](std::string_view bytes) { scan("stack.mha", bytes); }},
      {"zarr2", [](std::string_view bytes) { zarr(2, bytes); }},
      {"zarr3", [](std::string_view bytes) { zarr(3, bytes); }},
      {"ome", ome},
      {"chunk", chunk},
      {"distortion", distortion},
      {"nikon", [](std::string_view bytes) { scan("scan.xtekct", bytes); }},
      {"bruker", [](std::string_view bytes) { scan("scan_.log", bytes); }},
      {"zeiss", [](std::string_view bytes) { scan("stack.txrm", bytes); }}};
  return all;
}

}  // namespace tomolith::fuzz
