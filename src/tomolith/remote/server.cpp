#include "tomolith/remote/server.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "tomolith/core/error.hpp"
#include "tomolith/io/confinement.hpp"
#include "tomolith/io/output.hpp"
#include "tomolith/remote/wire/work.hpp"

namespace tomolith {
namespace remote {
namespace {

/// Takes jobs in turn, on a thread of its own.
class Worker {
 public:
  explicit Worker(RunOptions options)
      : options_(std::move(options)), thread_([this](const std::stop_token& stop) { work(stop); }) {}

  void add(std::shared_ptr<Job> job) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(queue_, [](const std::shared_ptr<Job>& waiting) { return waiting->cancelled(); });
    queue_.push_back(std::move(job));
    added_.notify_one();
  }

 private:
  std::shared_ptr<Job> next(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!added_.wait(lock, stop, [&] { return !queue_.empty(); })) return nullptr;
    std::shared_ptr<Job> job = std::move(queue_.front());
    queue_.pop_front();
    return job;
  }

  void work(const std::stop_token& stop) {
    while (const std::shared_ptr<Job> job = next(stop)) {
      try {
        work_on(*job, options_);
      } catch (...) {
        job->fail(std::current_exception());
      }
      for (const Device& device : options_.devices) device.trim();
    }
  }

  RunOptions options_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::shared_ptr<Job>> queue_;
  std::jthread thread_;
};

class Server {
 public:
  Server(const ServeOptions& options, std::vector<Device> devices)
      : idle_seconds_(options.idle_timeout),
        worker_({.resources = options.resources, .devices = std::move(devices)}) {
    std::string secret;
    std::tie(connection_.server_key, secret) = make_keys();
    std::tie(connection_.client_key, connection_.client_secret) = make_keys();
    // Without this handler, ZeroMQ would let in any client that knows the server's public key.
    gate_.bind("inproc://zeromq.zap.01");
    socket_.set(zmq::sockopt::curve_server, 1);
    socket_.set(zmq::sockopt::curve_secretkey, secret);
    socket_.set(zmq::sockopt::zap_domain, "tomolith");
    socket_.set(zmq::sockopt::maxmsgsize, largest_head + largest_payload + message_cost);
    socket_.set(zmq::sockopt::rcvhwm, 8);
    socket_.set(zmq::sockopt::sndhwm, static_cast<int>(4 * window / message_cost));
    socket_.set(zmq::sockopt::linger, 500);
    socket_.set(zmq::sockopt::ipv6, options.listen.starts_with('['));
    if (zmq_bind(socket_.handle(), ("tcp://" + options.listen).c_str()) != 0)
      throw InputError(fmt::format("cannot listen on {}: {}; --listen takes ADDRESS:PORT", options.listen,
                                   zmq_strerror(zmq_errno())));
    connection_.address = socket_.get(zmq::sockopt::last_endpoint);
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    for (const auto& [name, job] : jobs_) job->stop();
  }

  const Connection& connection() const { return connection_; }

  void run(Monitor& monitor) {
    std::vector<zmq::pollitem_t> items{
        {socket_.handle(), 0, ZMQ_POLLIN, 0}, {gate_.handle(), 0, ZMQ_POLLIN, 0}, outbox_.item()};
    while (!monitor.cancelled()) {
      poll_briefly(items);
      if (const auto request = receive_now(gate_); !request.empty()) authenticate(request);
      if (auto parts = receive_now(socket_); !parts.empty()) handle(parts);
      std::erase_if(jobs_, [](const auto& entry) {
        const bool has_vanished = entry.second->silence() > longest_silence;
        if (has_vanished) entry.second->stop();
        return has_vanished;
      });
      flush();
    }
    for (const auto& [name, job] : jobs_) job->fail(std::make_exception_ptr(Error("it is shutting down")));
    flush();
  }

 private:
  /// By ZeroMQ's RFC 27: version, request, domain, address, identity, mechanism and the client's key.
  void authenticate(const std::vector<zmq::message_t>& request) {
    std::array<std::uint8_t, 32> key{};
    zmq_z85_decode(key.data(), connection_.client_key.c_str());
    const bool is_known =
        request.size() == 7 && request[5].to_string_view() == "CURVE" &&
        std::ranges::equal(std::span(request[6].data<std::uint8_t>(), request[6].size()), key);
    for (const std::string_view part : {std::string_view("1.0"),
                                        request.at(1).to_string_view(),
                                        std::string_view(is_known ? "200" : "400"),
                                        {},
                                        {}})
      gate_.send(zmq::buffer(part), zmq::send_flags::sndmore);
    gate_.send(zmq::message_t(), zmq::send_flags::none);
  }

  void handle(std::vector<zmq::message_t>& parts) {
    const std::string peer = parts[0].to_string();
    std::shared_ptr<Job> job;
    try {
      if (parts.size() != 2) throw InputError("a message has one part");
      Message message = Message::decode(std::move(parts[1]));
      const std::string name = message.head().at("job");
      const auto known = jobs_.find(name);
      if (message.type() == "submit") {
        if (known != jobs_.end() || name.size() > 64)
          throw InputError("a job needs a new name of up to 64 characters");
        if (std::ssize(jobs_) >= most_jobs)
          throw Error(fmt::format("the queue is full with {} jobs; try again later", most_jobs));
        const auto added = std::make_shared<Job>(std::move(message), peer, outbox_, idle_seconds_);
        worker_.add(jobs_[name] = added);
      } else if (known == jobs_.end()) {
        throw InputError("there is no such job; it was closed, or its client was silent for too long");
      } else if (message.type() == "close") {
        known->second->stop();
        jobs_.erase(known);
      } else {
        job = known->second;
        job->accept(peer, std::move(message));
      }
    } catch (...) {
      job ? job->fail(std::current_exception())
          : outbox_.put(peer, Message(error_head(std::current_exception())));
    }
  }

  // A router drops what it cannot deliver, so this never waits.
  void flush() {
    for (auto& [peer, bytes] : outbox_.take()) {
      socket_.send(zmq::buffer(peer), zmq::send_flags::sndmore);
      socket_.send(bytes, zmq::send_flags::none);
    }
  }

  double idle_seconds_;
  Connection connection_;
  zmq::context_t context_{data_connections() + 1};
  zmq::socket_t gate_{context_, zmq::socket_type::rep};
  zmq::socket_t socket_{context_, zmq::socket_type::router};
  Outbox outbox_;
  std::map<std::string, std::shared_ptr<Job>> jobs_;
  Worker worker_;
};

/// The keys are of no use once the daemon has ended.
struct Removal {
  ~Removal() {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  }

  std::filesystem::path path;
};

}  // namespace
}  // namespace remote

void ServeOptions::declare(Options& options) {
  options.group("Daemon");
  options.add("connection", connection, codec::text("FILE"),
              "Write the address and the keys here, for its owner alone");
  options.add("listen", listen, codec::text("HOST:PORT"),
              "The address to listen on, where * is any free port");
  options.add("root", root, codec::text("DIR"), "Jobs may use the files in this folder (default: none)");
  options.add("idle-timeout", idle_timeout, codec::positive(1e6),
              "A job fails after so many seconds of waiting for its client");
  resources.declare(options);
  resources.declare_scratch(options);
}

void serve(const ServeOptions& given, bool overwrite, Monitor& monitor,
           const std::function<void(const std::string&)>& on_ready) {
  namespace fs = std::filesystem;
  ServeOptions options = validated(given);
  if (options.connection.empty())
    throw InputError("serve needs --connection FILE, which tells clients how to reach it");
  if (!options.root.empty() && !fs::is_directory(options.root))
    throw InputError(fmt::format("--root {} is no folder", options.root));
  if (!options.resources.scratch.empty()) options.resources.scratch = fs::absolute(options.resources.scratch);
  if (options.listen.starts_with("localhost:"))
    options.listen.replace(0, options.listen.find(':'), "127.0.0.1");
  io::require_vacant(options.connection, overwrite);

  remote::Server server(options, options.resources.open_all().get());
  server.connection().write(options.connection, overwrite);
  const remote::Removal removal{fs::absolute(options.connection)};
  io::confine_files(options.root.empty() ? std::nullopt : std::optional<fs::path>(options.root));
  if (!options.root.empty()) fs::current_path(options.root);
  on_ready(server.connection().address);
  server.run(monitor);
}

}  // namespace tomolith
