#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "tomolith/core/error.hpp"
#include "tomolith/core/range.hpp"

namespace tomolith {

/// Another rank has failed, and reports why.
struct Abandoned : Error {
  Abandoned() : Error("another rank failed") {}
};

/// One of several workers that share a job: the processes of `mpirun`, or a thread for each device.
///
/// All but the plain queries are collective: every rank makes the same calls in the same order, on one thread
/// at a time. They throw `Abandoned` once another rank has failed inside `run`.
class Ranks {
 public:
  using Sent = std::vector<std::span<const std::byte>>;
  using Received = std::vector<std::span<std::byte>>;

  /// A rank's number, from 0, and how many there are.
  struct Place {
    Index rank = 0;
    Index size = 1;
  };

  Ranks(Place in_job, Place on_machine) : place_(in_job), on_machine_(on_machine) {}
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  /// The only rank of a job that is not shared.
  static Ranks& alone();
  /// Calls `work` for `count` ranks at once, each on a thread, and throws the first one's failure.
  static void run_on_threads(Index count, const std::function<void(Ranks&)>& work);

  Index rank() const { return place_.rank; }
  Index size() const { return place_.size; }
  bool is_first() const { return rank() == 0; }
  Place on_machine() const { return on_machine_; }
  /// The even share of `count` items that falls to `rank`. It is empty only if there are fewer than ranks.
  Range part(Index count, Index rank) const;
  Range part(Index count) const { return part(count, rank()); }

  /// Calls `work`. If that throws on any rank, the lowest such rank throws it again, and the others throw
  /// `Abandoned`.
  void run(const std::function<void()>& work);

  /// Every rank's `value`.
  template <class T>
    requires std::is_trivially_copyable_v<T> && (!std::is_same_v<T, bool>)
  std::vector<T> gather(const T& value) {
    static_assert(sizeof value <= longest_value);
    std::vector<T> all(size());
    gather_bytes(std::as_bytes(std::span(&value, 1)), std::as_writable_bytes(std::span(all)));
    return all;
  }
  /// Added in the ranks' order, so all get the same bits.
  double sum(double value);
  void wait_for_all() { sum(0); }
  /// The first rank's.
  bool follow(bool decision) { return gather(decision ? 1 : 0).front() != 0; }
  /// Gives all ranks the first one's bytes.
  void broadcast(std::span<std::byte> bytes);
  std::string broadcast(std::string text);
  /// Every rank's text on the first, and nothing on the others.
  std::vector<std::string> collect(const std::string& text);
  /// Moves `sent[r]` to rank `r`, and fills `received[r]` from there. Both ends must know the size. A rank's
  /// entries for itself are empty.
  void exchange(const Sent& sent, const Received& received);

 private:
  static constexpr std::size_t longest_value = 56;

  /// Puts each rank's `bytes` into `all`, one after another.
  virtual void swap_all(std::span<const std::byte> bytes, std::span<std::byte> all) = 0;
  virtual void swap_pairs(const Sent& sent, const Received& received) = 0;

  void gather_bytes(std::span<const std::byte> value, std::span<std::byte> all, bool has_failed = false);

  Place place_;
  Place on_machine_;
  Index failed_rank_ = -1;
};

}  // namespace tomolith
