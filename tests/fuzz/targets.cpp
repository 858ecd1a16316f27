#include "fuzz/targets.hpp"

#include <fmt/format.h>

#include <fstream>

#include "support/support.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/io/geometry_file.hpp"
#include "tomolith/io/matrices.hpp"
#include "tomolith/io/scan.hpp"
#include "tomolith/pipeline/description.hpp"
#include "tomolith/remote/wire/job.hpp"
#include "tomolith/tasks/alignment_file.hpp"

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
      {"nikon", [](std::string_view bytes) { scan("scan.xtekct", bytes); }},
      {"bruker", [](std::string_view bytes) { scan("scan_.log", bytes); }},
      {"zeiss", [](std::string_view bytes) { scan("stack.txrm", bytes); }}};
  return all;
}

}  // namespace tomolith::fuzz
