// Each collective call starts with one of a fixed size, which a rank that has failed can join to say so. No
// rank is then left waiting, and no transfer outlives its buffers.

#include "tomolith/core/ranks.hpp"

#include <algorithm>
#include <array>
#include <barrier>
#include <future>
#include <numeric>

namespace tomolith {
namespace {

/// Where the threads of a job show each other their buffers.
struct Table {
  explicit Table(Index count) : meeting(count), offers(count) {}

  std::barrier<> meeting;
  std::vector<const Ranks::Sent*> offers;
};

class ThreadRank final : public Ranks {
 public:
  ThreadRank(Place place, Table& table) : Ranks(place, place), table_(table) {}

 private:
  void swap_all(std::span<const std::byte> bytes, std::span<std::byte> all) override {
    Received places;
    for (Index r = 0; r < size(); ++r) places.push_back(all.subspan(r * bytes.size(), bytes.size()));
    swap_pairs(Sent(size(), bytes), places);
  }

  void swap_pairs(const Sent& sent, const Received& received) override {
    table_.offers[rank()] = &sent;
    table_.meeting.arrive_and_wait();
    for (Index r = 0; r < size(); ++r) std::ranges::copy((*table_.offers[r])[rank()], received[r].begin());
    table_.meeting.arrive_and_wait();
  }

  Table& table_;
};

}  // namespace

Ranks& Ranks::alone() {
  static Table table(1);
  static ThreadRank only({}, table);
  return only;
}

void Ranks::run_on_threads(Index count, const std::function<void(Ranks&)>& work) {
  Table table(count);
  const auto run_rank = [&](Index rank) {
    try {
      ThreadRank ranks({rank, count}, table);
      ranks.run([&] { work(ranks); });
      return true;
    } catch (const Abandoned&) {
      return false;
    }
  };
  std::vector<std::future<bool>> others;
  for (Index rank = 1; rank < count; ++rank) others.push_back(std::async(std::launch::async, run_rank, rank));
  const bool is_whole = run_rank(0);
  for (std::future<bool>& other : others) other.get();
  if (!is_whole) throw Abandoned();
}

Range Ranks::part(Index count, Index rank) const {
  return {divide_up(count * rank, size()), divide_up(count * (rank + 1), size())};
}

void Ranks::run(const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    gather_bytes({}, {}, true);
    throw;
  }
  wait_for_all();
}

void Ranks::gather_bytes(std::span<const std::byte> value, std::span<std::byte> all, bool has_failed) {
  if (size() == 1) {
    std::ranges::copy(value, all.begin());
    return;
  }
  struct Record {
    Index has_failed = 0;
    std::array<std::byte, longest_value> value{};
  };
  if (failed_rank_ < 0) {
    Record own{has_failed ? 1 : 0};
    std::ranges::copy(value, own.value.begin());
    std::vector<Record> records(size());
    swap_all(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(records)));
    if (const auto failed = std::ranges::find(records, 1, &Record::has_failed); failed != records.end())
      failed_rank_ = failed - records.begin();
    for (Index r = 0; r < size(); ++r)
      std::copy_n(records[r].value.begin(), value.size(), all.subspan(r * value.size()).begin());
  }
  if (failed_rank_ >= 0 && failed_rank_ != rank()) throw Abandoned();
}

double Ranks::sum(double value) {
  const std::vector<double> all = gather(value);
  return std::accumulate(all.begin(), all.end(), 0.0);
}

void Ranks::exchange(const Sent& sent, const Received& received) {
  if (size() == 1) return;
  wait_for_all();
  swap_pairs(sent, received);
}

void Ranks::broadcast(std::span<std::byte> bytes) {
  Sent sent(size());
  Received received(size());
  if (is_first()) {
    std::fill(sent.begin() + 1, sent.end(), bytes);
  } else {
    received.front() = bytes;
  }
  exchange(sent, received);
}

std::string Ranks::broadcast(std::string text) {
  text.resize(gather(text.size()).front());
  broadcast(std::as_writable_bytes(std::span(text)));
  return text;
}

std::vector<std::string> Ranks::collect(const std::string& text) {
  const std::vector<std::size_t> lengths = gather(text.size());
  std::vector<std::string> texts(is_first() ? size() : 0, text);
  Sent sent(size());
  Received received(size());
  if (!is_first()) sent.front() = std::as_bytes(std::span(text));
  for (std::size_t r = 1; r < texts.size(); ++r) {
    texts[r].resize(lengths[r]);
    received[r] = std::as_writable_bytes(std::span(texts[r]));
  }
  exchange(sent, received);
  return texts;
}

}  // namespace tomolith
