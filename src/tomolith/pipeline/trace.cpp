#include <nlohmann/json.hpp>

#include "tomolith/io/output.hpp"
#include "tomolith/pipeline/pipeline.hpp"

namespace tomolith {

void write_trace(const std::filesystem::path& path, const std::vector<Timing>& timings, bool overwrite) {
  nlohmann::json events = nlohmann::json::array();
  for (const Timing& timing : timings) {
    for (const auto& [thread, start, seconds] : timing.spans) {
      events.push_back({{"name", timing.name},
                        {"ph", "X"},
                        {"pid", 0},
                        {"tid", thread},
                        {"ts", 1e6 * start},
                        {"dur", 1e6 * seconds}});
    }
  }
  const std::string text = nlohmann::json{{"traceEvents", std::move(events)}}.dump() + "\n";
  io::write_text(path, text, overwrite);
}

}  // namespace tomolith
