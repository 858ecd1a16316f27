#pragma once

#include <condition_variable>
#include <map>

#include "tomolith/core/stopwatch.hpp"
#include "tomolith/remote/wire/link.hpp"

namespace tomolith::remote {

/// A job on the daemon: what the thread of the sockets and those of the work share. As their monitor, it
/// reports to the client.
class Job final : public Monitor {
 public:
  /// Throws if the request names its streams wrongly. Work fails after `idle_seconds` of waiting for the
  /// client.
  Job(Message request, std::string peer, Outbox& outbox, double idle_seconds);

  // For the thread of the sockets.

  /// Throws if the message breaks the protocol.
  void accept(const std::string& peer, Message message);
  double silence();
  void stop() { fail(nullptr); }

  // For the work.

  const Message& request() const { return request_; }
  const std::vector<std::string>& inputs() const { return names_; }
  void start();
  /// The first frames of each input for `run`, or nothing if the job ends before it.
  std::optional<std::vector<Frames>> await_run(Index run);
  /// The frames from `first` of the stream that began with `opening`.
  Message take(const Frames& opening, Index first);
  /// Sends a message in its turn, once the client has room. `fill` makes its payload.
  void send(Json head, Index bytes = 0, const std::function<void(std::byte*)>& fill = {});
  /// Stops the work and, with an error, tells the client. Only the first counts.
  void fail(const std::exception_ptr& error);

  void progress(double fraction) override;
  void note(std::string_view text) override { send({{"type", "note"}, {"message", text}}); }
  void warn(std::string_view text) override { send({{"type", "warning"}, {"message", text}}); }
  bool cancelled() override { return has_failed_; }

 private:
  struct Input {
    std::map<std::pair<Index, Index>, Message> waiting;  ///< By run and first frame.
    Index received = 0;
    Index taken = 0;
  };

  void wait(std::unique_lock<std::mutex>& lock, const char* awaited, const std::function<bool()>& is_ready);
  void send_status();

  Message request_;
  std::vector<std::string> names_;
  std::string control_peer_;
  Outbox& outbox_;
  double idle_seconds_;
  std::atomic<bool> has_failed_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  Stopwatch since_heard_;
  std::vector<std::string> data_peers_;
  std::map<std::string, Input> inputs_;
  std::optional<Index> runs_;
  bool is_running_ = false;
  double progress_ = 0;
  Index sequence_ = 0;
  Index sent_ = 0;
  Index acknowledged_ = 0;
};

}  // namespace tomolith::remote
