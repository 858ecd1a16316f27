#pragma once

#include <deque>
#include <filesystem>
#include <mutex>

#include "tomolith/remote/wire/message.hpp"

namespace tomolith::remote {

/// What a client needs to reach a daemon. The keys are CURVE's, in Z85.
struct Connection {
  std::string address;
  std::string server_key;
  std::string client_key;
  std::string client_secret;

  static Connection read(const std::filesystem::path& path);
  /// Only its owner can read the file, from the moment that it exists.
  void write(const std::filesystem::path& path, bool overwrite) const;
};

/// The public key and the secret one.
std::pair<std::string, std::string> make_keys();

/// Each connection is encrypted by one thread, which limits its rate. This many carry data.
int data_connections();

/// Messages from any thread to the one that owns the sockets, which polls `item()`.
class Outbox {
 public:
  struct Letter {
    std::string peer;
    zmq::message_t bytes;
  };

  Outbox();
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox();

  void put(std::string peer, Message message);
  std::deque<Letter> take();
  zmq::pollitem_t item() const { return {nullptr, descriptor_, ZMQ_POLLIN, 0}; }

 private:
  int descriptor_;
  std::mutex mutex_;
  std::deque<Letter> letters_;
};

/// Waits up to a tenth of a second, or until a signal.
void poll_briefly(std::vector<zmq::pollitem_t>& items);
/// The parts of the next message, or none. Parts beyond the first few are dropped.
std::vector<zmq::message_t> receive_now(zmq::socket_t& socket);

}  // namespace tomolith::remote
