#include "tomolith/mpi/world.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "tomolith/compute/shared_library.hpp"
#include "tomolith/core/stopwatch.hpp"

namespace tomolith::mpi {
namespace {

// Open MPI 3 to 5 share this binary interface, in which every handle is a pointer. So no build needs its
// headers, and every build can join a job. A failed call ends the job, so results need no check.
constexpr const char* library = "libmpi.so.40";
constexpr int thread_serialized = 2;
using Handle = void*;

constinit LazyFunction<int(int*, char***, int, int*)> init_thread(library, "MPI_Init_thread");
constinit LazyFunction<int()> finalize(library, "MPI_Finalize");
constinit LazyFunction<int(const void*, int, Handle, void*, int, Handle, Handle, Handle*)> start_gather(
    library, "MPI_Iallgather");
constinit LazyFunction<int(const void*, int, Handle, int, int, Handle, Handle*)> start_send(library,
                                                                                            "MPI_Isend");
constinit LazyFunction<int(void*, int, Handle, int, int, Handle, Handle*)> start_receive(library,
                                                                                         "MPI_Irecv");
constinit LazyFunction<int(int, Handle*, int*, void*)> test_all(library, "MPI_Testall");

/// A message's length is an `int`.
constexpr std::size_t longest_message = std::size_t{1} << 30;

Index from_environment(const char* name, Index usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoll(text, nullptr, 10) : usual;
}

class World final : public Ranks {
 public:
  World(Place in_job, Monitor& monitor)
      : Ranks(in_job, {from_environment("OMPI_COMM_WORLD_LOCAL_RANK", 0),
                       from_environment("OMPI_COMM_WORLD_LOCAL_SIZE", 1)}),
        monitor_(monitor) {
    int provided = 0;
    init_thread(nullptr, nullptr, thread_serialized, &provided);
    if (provided < thread_serialized) throw DeviceError("this Open MPI was built without thread support");
  }

  ~World() override {
    // That would wait for all ranks.
    if (!is_broken_) finalize();
  }

 private:
  void swap_all(std::span<const std::byte> bytes, std::span<std::byte> all) override {
    if (is_broken_) throw Cancelled();
    const auto count = static_cast<int>(bytes.size());
    std::vector<Handle> requests(1);
    start_gather(bytes.data(), count, byte_, all.data(), count, byte_, world_, requests.data());
    // A rank that waits long for the others leaves them its core.
    wait(requests, 0.002);
  }

  void swap_pairs(const Sent& sent, const Received& received) override {
    std::vector<Handle> requests;
    const auto start = [&](auto& call, auto bytes, int peer) {
      for (std::size_t done = 0; done < bytes.size(); done += longest_message) {
        call(&bytes[done], static_cast<int>(std::min(longest_message, bytes.size() - done)), byte_, peer, 0,
             world_, &requests.emplace_back());
      }
    };
    for (int peer = 0; peer < size(); ++peer) start(start_receive, received[peer], peer);
    for (int peer = 0; peer < size(); ++peer) start(start_send, sent[peer], peer);
    wait(requests, 10);
  }

  /// Data moves only while MPI is called, so this polls, and without a pause for `eager_seconds`.
  void wait(std::vector<Handle>& requests, double eager_seconds) {
    const Stopwatch clock;
    for (int is_done = 0;;) {
      test_all(static_cast<int>(requests.size()), requests.data(), &is_done, nullptr);
      if (is_done != 0) return;
      is_broken_ = monitor_.cancelled();
      if (is_broken_) throw Cancelled();
      clock.seconds() < eager_seconds ? std::this_thread::yield()
                                      : std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }

  Monitor& monitor_;
  Handle world_ = load_symbol(library, "ompi_mpi_comm_world");
  Handle byte_ = load_symbol(library, "ompi_mpi_byte");
  bool is_broken_ = false;
};

}  // namespace

void run(Monitor& monitor, const std::function<void(Ranks&)>& work) {
  const Ranks::Place place{from_environment("OMPI_COMM_WORLD_RANK", 0),
                           from_environment("OMPI_COMM_WORLD_SIZE", 1)};
  if (place.size <= 1) return work(Ranks::alone());
  World world(place, monitor);
  world.run([&] { work(world); });
}

}  // namespace tomolith::mpi
