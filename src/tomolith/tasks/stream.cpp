#include "tomolith/tasks/stream.hpp"

#include <cstring>

namespace tomolith {

DataType raw_type(const Reader& reader) {
  const StackInfo& info = reader.info();
  return info.type == DataType::uint16 && !info.metadata.sample_range ? DataType::uint16 : DataType::float32;
}

Task read_task(std::shared_ptr<const Reader> reader, DataType type, Index count,
               std::function<Region(Index)> region) {
  return read_task(std::move(reader), type, [count, region = std::move(region)](Index i) {
    return i < count ? std::optional(region(i)) : std::nullopt;
  });
}

Task read_task(std::shared_ptr<const Reader> reader, DataType type,
               std::function<std::optional<Region>(Index)> region) {
  return [reader = std::move(reader), type, region = std::move(region)](Ports& ports) {
    for (Index i = 0; const std::optional<Region> next = region(i); ++i) {
      const Region& part = *next;
      Slab slab(ports.device(), {std::ssize(part.frames), part.rows.size(), part.columns.size()}, type);
      stream_in(slab.bytes, [&](Index first, Index frame_count, std::byte* host) {
        const auto frames = std::span(part.frames).subspan(first, frame_count);
        if (type == reader->info().type) {
          reader->read(frames, part.rows, part.columns, host);
        } else {
          reader->read_float(frames, part.rows, part.columns, reinterpret_cast<float*>(host));
        }
      });
      ports.push(std::move(slab));
    }
  };
}

Task read_frames_task(const std::shared_ptr<const Reader>& reader, Index run) {
  const Shape shape = reader->info().shape;
  return read_task(reader, DataType::float32, divide_up(shape.z, run), [=](Index i) {
    return Region{Range{i * run, std::min((i + 1) * run, shape.z)}.indices(), {0, shape.y}, {0, shape.x}};
  });
}

Task write_task(Writer& writer, Index total, std::function<Index(Index)> first_frame) {
  return [&writer, total, first_frame = std::move(first_frame)](Ports& ports) {
    for (Index done = 0, item = 0; const Slab *slab = ports.pull(); ++item) {
      if (first_frame) done = first_frame(item);
      // The slab belongs to its maker's queue, which is busy with the next.
      stream_out(slab->bytes.on(ports.device()), [&](Index first, Index count, const std::byte* host) {
        writer.write(done + first, count, host);
      });
      done += slab->shape.z;
      ports.monitor().progress(static_cast<double>(done) / static_cast<double>(total));
    }
  };
}

void MemoryWriter::write(Index first, Index count, const std::byte* samples) {
  std::memcpy(samples_ + first * frame_bytes_, samples, count * frame_bytes_);
}

void EncodingOptions::declare(Options& options) {
  options.group("Output");
  options.add("dtype", type,
              codec::choice<DataType>({{"float32", DataType::float32},
                                       {"uint16", DataType::uint16},
                                       {"uint8", DataType::uint8},
                                       {"int16", DataType::int16},
                                       {"int8", DataType::int8}}),
              "The type of the output's samples. Integers span one recorded range");
  options.add("range", range, codec::interval(),
              "The values of the lowest and the highest integer (default: the least and the greatest)");
}

std::vector<std::pair<std::string, std::string>> settings_of(std::string command, const Options& options) {
  std::vector<std::pair<std::string, std::string>> settings{{"command", std::move(command)}};
  for (const Option& option : options.all()) {
    const std::string text = option.text();
    if (!text.empty() && text != "false" && option.group != "Resources")
      settings.emplace_back(option.name, text);
  }
  return settings;
}

}  // namespace tomolith
