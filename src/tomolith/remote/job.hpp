#pragma once

#include <filesystem>

#include "tomolith/pipeline/description.hpp"
#include "tomolith/pipeline/stage.hpp"
#include "tomolith/remote/frames.hpp"
#include "tomolith/tasks/recon.hpp"

namespace tomolith::remote {

/// What a daemon is asked to do: a graph or, with `recon`, a reconstruction.
struct Request {
  std::string text;  ///< The graph, or an alignment for the reconstruction.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  bool overwrite = false;  ///< Files on the daemon.
  std::optional<Description::Properties> recon;
  Metadata metadata;  ///< Of the scan.
  /// Keeps all results that are not taken yet, so that one thread can send everything first. Otherwise they
  /// hold up the daemon.
  bool hoards = false;
};

/// The announcement of a stream's `items` for a run, or else some of its frames.
struct Result {
  Frames frames;
  std::optional<Items> items;
  std::shared_ptr<const std::byte> samples;
};

/// A client's job. Destroying it cancels what is left. Any threads may send while one takes results.
class RemoteJob {
 public:
  RemoteJob(const std::filesystem::path& connection, const Request& request);
  RemoteJob(const RemoteJob&) = delete;
  RemoteJob& operator=(const RemoteJob&) = delete;
  ~RemoteJob();

  /// Waits until the job runs and the stream has room. `fill` then writes the samples into the message.
  void send(const Frames& frames, const std::function<void(std::byte*)>& fill,
            Monitor& monitor = Monitor::silent());
  /// Sends all of `region` as the frames from `place.first` of `place.stream`.
  void send(Frames place, const Reader& stack, const Region& region, Monitor& monitor = Monitor::silent());
  /// There are so many runs in all.
  void end(Index runs);
  /// Ends the job. Waiting threads throw `reason`, or else `Cancelled`.
  void cancel(const std::exception_ptr& reason = nullptr);

  /// In order, or nothing once the job is done or, unless it `waits`, for now. Passes on notes and progress,
  /// and throws the daemon's errors.
  std::optional<Result> next(Monitor& monitor = Monitor::silent(), bool waits = true);
  /// Once the job is done. Only a reconstruction has a center.
  const ReconReport& report() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tomolith::remote
