#include "tomolith/remote/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <random>
#include <thread>

#include "tomolith/core/error.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/io/record.hpp"
#include "tomolith/remote/wire/link.hpp"

namespace tomolith::remote {
namespace {

constexpr double ping_seconds = 0.5;
constexpr int refusals = ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                         ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;

std::string random_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

ReconReport report_from(const Json& head) {
  ReconReport report{
      {.device = head.at("device")}, head.value("center", 0.0), head.value("repaired", Index{0})};
  for (const Json& timing : head.at("timings")) report.timings.push_back({timing.at(0), timing.at(1)});
  if (head.contains("residuals")) {
    report.solver.emplace();
    for (const Json& residual : head["residuals"])
      report.solver->residuals.push_back(residual.is_null() ? NAN : residual.get<double>());
    report.solver->stop_reason = head.at("stop_reason");
  }
  return report;
}

}  // namespace

/// A thread owns the sockets. The first carries only small messages, so that none waits behind frames.
class RemoteJob::State {
 public:
  State(const Connection& connection, const Request& request)
      : address_(connection.address), hoards_(request.hoards) {
    for (int k = 0; k <= data_connections(); ++k) {
      zmq::socket_t& socket = sockets_.emplace_back(context_, zmq::socket_type::dealer);
      socket.set(zmq::sockopt::curve_serverkey, connection.server_key);
      socket.set(zmq::sockopt::curve_publickey, connection.client_key);
      socket.set(zmq::sockopt::curve_secretkey, connection.client_secret);
      socket.set(zmq::sockopt::maxmsgsize, largest_head + largest_payload + message_cost);
      socket.set(zmq::sockopt::sndhwm, 0);
      socket.set(zmq::sockopt::linger, k == 0 ? 200 : 0);
      socket.set(zmq::sockopt::ipv6, address_.starts_with("tcp://["));
      const std::string watched = fmt::format("inproc://events-{}", k);
      zmq_socket_monitor(socket.handle(), watched.c_str(),
                         refusals | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CLOSED);
      watchers_.emplace_back(context_, zmq::socket_type::pair).connect(watched);
      socket.set(zmq::sockopt::affinity, std::uint64_t{1} << k);
      socket.connect(address_);
      // The daemon gives a connection to its least busy thread, and counts it there only a moment later.
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    Json head{{"type", "submit"},
              {"job", name_},
              {"inputs", request.inputs},
              {"outputs", request.outputs},
              {"overwrite", request.overwrite}};
    if (request.recon)
      head.update({{"recon", *request.recon}, {"metadata", io::to_record(request.metadata)}});
    outbox_.put("control", Message(std::move(head), request.text));
    thread_ = std::jthread([this](const std::stop_token& stop) { talk(stop); });
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a ping is too small to be refused.
  ~State() {
    cancel();
    thread_.join();
    for (zmq::socket_t& socket : sockets_) zmq_socket_monitor(socket.handle(), nullptr, 0);
  }

  void cancel(const std::exception_ptr& reason = nullptr) {
    fail(reason ? reason : std::make_exception_ptr(Cancelled()));
    thread_.request_stop();
    tell({{"type", "ping"}});  // Wakes the thread.
  }

  void tell(Json head) {
    head["job"] = name_;
    outbox_.put("control", Message(std::move(head)));
  }

  void fail(const std::exception_ptr& error) {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = error;
    changed_.notify_all();
  }

  void send(const Frames& frames, const std::function<void(std::byte*)>& fill, Monitor& monitor) {
    Json head = head_of("frames", frames);
    head["job"] = name_;
    Message message(std::move(head), frames.bytes());
    fill(message.payload().data());
    std::unique_lock lock(mutex_);
    wait(lock, monitor, [&] { return is_running_ && sent_[frames.stream] - taken_[frames.stream] < window; });
    sent_[frames.stream] += message.cost();
    outbox_.put("", std::move(message));
  }

  std::optional<Result> next(Monitor& monitor, bool waits) {
    while (!report) {
      std::unique_lock lock(mutex_);
      wait(lock, monitor, [&] { return !waits || results_.contains(sequence_); });
      if (!results_.contains(sequence_)) break;
      const auto message = std::make_shared<Message>(std::move(results_.extract(sequence_++).mapped()));
      if (!hoards_) acknowledge(*message);
      lock.unlock();
      const Json& head = message->head();
      const std::string type = message->type();
      if (type == "result") return Result{message->frames(), {}, {message, message->payload().data()}};
      if (type == "output") return Result{{head.at("stream"), head.at("run")}, items_from(head)};
      if (type == "note") monitor.note(head.at("message").get<std::string>());
      if (type == "warning") monitor.warn(head.at("message").get<std::string>());
      if (type == "done") report = report_from(head);
    }
    return {};
  }

  std::optional<ReconReport> report;

 private:
  // The monitor may take long or a lock of its own, and the thread of the sockets must not wait for that.
  void wait(std::unique_lock<std::mutex>& lock, Monitor& monitor, const std::function<bool()>& is_ready) {
    for (bool has_ended = false; !has_ended;) {
      const double fraction = progress_;
      lock.unlock();
      monitor.progress(fraction);
      monitor.check();
      lock.lock();
      has_ended =
          changed_.wait_for(lock, std::chrono::milliseconds(50), [&] { return error_ || is_ready(); });
    }
    if (error_) std::rethrow_exception(error_);
  }

  void acknowledge(const Message& message) {
    const Index before = std::exchange(acknowledged_, acknowledged_ + message.cost());
    if (before / (window / 8) != acknowledged_ / (window / 8))
      tell({{"type", "ping"}, {"taken", acknowledged_}});
  }

  void accept(Message message) {
    const Json& head = message.head();
    if (message.type() == "error") throw_error(head);
    const std::scoped_lock lock(mutex_);
    since_heard_ = {};
    if (message.type() == "status") {
      // Once the daemon knows the job, it may learn of the other connections.
      for (int k = 0; !is_known_ && k < data_connections(); ++k)
        outbox_.put("", Message({{"type", "ping"}, {"job", name_}}));
      is_known_ = true;
      is_running_ = head.at("running");
      progress_ = head.at("progress");
      taken_ = head.at("taken");
    } else {
      if (hoards_) acknowledge(message);
      const Index sequence = head.at("sequence");
      if (message.type() == "done") last_ = sequence;
      ++arrived_;
      results_.emplace(sequence, std::move(message));
    }
    changed_.notify_all();
  }

  void flush() {
    for (auto& [peer, bytes] : outbox_.take())
      sockets_[peer.empty() ? 1 + turn_++ % (sockets_.size() - 1) : 0].send(bytes, zmq::send_flags::dontwait);
  }

  void listen(Stopwatch& since_ping) {
    bool is_quiet = true;
    for (zmq::socket_t& socket : sockets_) {
      auto parts = receive_now(socket);
      if (!parts.empty()) accept(Message::decode(std::move(parts[0])));
      is_quiet = is_quiet && parts.empty();
    }
    // The daemon's last words come first.
    for (std::size_t k = 0; is_quiet && k < watchers_.size(); ++k) {
      const auto event = receive_now(watchers_[k]);
      if (event.empty()) continue;
      std::uint16_t kind = 0;
      std::memcpy(&kind, event[0].data(), sizeof kind);
      throw Error(fmt::format(
          "the daemon at {} {}", address_,
          (kind & refusals) != 0 ? "refused the keys; use its present connection file" : "is gone"));
    }
    if (since_heard_.seconds() > longest_silence)
      throw Error(fmt::format("the daemon at {} has not answered for {} s", address_, longest_silence));
    if (since_ping.seconds() < ping_seconds) return;
    since_ping = {};
    tell({{"type", "ping"}});
  }

  void talk(const std::stop_token& stop) {
    std::vector<zmq::pollitem_t> items{outbox_.item()};
    for (auto* group : {&sockets_, &watchers_}) {
      for (zmq::socket_t& socket : *group) items.push_back({socket.handle(), 0, ZMQ_POLLIN, 0});
    }
    try {
      // With all results here, the daemon no longer matters.
      for (Stopwatch since_ping; !stop.stop_requested() && arrived_ != last_ + 1; flush()) {
        poll_briefly(items);
        listen(since_ping);
      }
    } catch (...) {
      fail(std::current_exception());
    }
    zmq::message_t close = Message({{"type", "close"}, {"job", name_}}).release();
    zmq_msg_send(close.handle(), sockets_[0].handle(), ZMQ_DONTWAIT);
  }

  const std::string name_ = random_name();
  std::string address_;
  bool hoards_;
  zmq::context_t context_{data_connections() + 1};
  std::vector<zmq::socket_t> watchers_;  ///< Of each socket's events.
  std::vector<zmq::socket_t> sockets_;
  Outbox outbox_;

  // Of the sockets' thread.
  Stopwatch since_heard_;
  std::size_t turn_ = 0;
  bool is_known_ = false;
  Index arrived_ = 0;
  Index last_ = -2;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::exception_ptr error_;
  bool is_running_ = false;
  double progress_ = 0;
  std::map<std::string, Index> sent_;
  std::map<std::string, Index> taken_;
  std::map<Index, Message> results_;
  Index sequence_ = 0;
  Index acknowledged_ = 0;
  std::jthread thread_;
};

RemoteJob::RemoteJob(const std::filesystem::path& connection, const Request& request) {
  try {
    state_ = std::make_unique<State>(Connection::read(connection), request);
  } catch (const zmq::error_t& error) {
    throw InputError(
        fmt::format("the address or the keys in {} cannot be used: {}", connection.string(), error.what()));
  }
}

RemoteJob::~RemoteJob() = default;

void RemoteJob::send(const Frames& frames, const std::function<void(std::byte*)>& fill, Monitor& monitor) {
  state_->send(frames, fill, monitor);
}

void RemoteJob::send(Frames place, const Reader& stack, const Region& region, Monitor& monitor) {
  place.shape = {0, region.rows.size(), region.columns.size()};
  place.type = raw_type(stack);
  for (std::span<const Index> left = region.frames; !left.empty();
       left = left.subspan(place.shape.z), place.first += place.shape.z) {
    place.shape.z = std::min(place.usual_count(), std::ssize(left));
    const std::span<const Index> frames = left.first(place.shape.z);
    const auto fill = [&](std::byte* samples) {
      place.type == stack.info().type
          ? stack.read(frames, region.rows, region.columns, samples)
          : stack.read_float(frames, region.rows, region.columns, reinterpret_cast<float*>(samples));
    };
    send(place, fill, monitor);
  }
}

void RemoteJob::end(Index runs) { state_->tell({{"type", "end"}, {"runs", runs}}); }

void RemoteJob::cancel(const std::exception_ptr& reason) { state_->cancel(reason); }

std::optional<Result> RemoteJob::next(Monitor& monitor, bool waits) { return state_->next(monitor, waits); }

const ReconReport& RemoteJob::report() const { return state_->report.value(); }

}  // namespace tomolith::remote
