#include "tomolith/remote/wire/link.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "tomolith/core/error.hpp"
#include "tomolith/io/output.hpp"

namespace tomolith::remote {
namespace {

constexpr std::size_t key_length = 40;

}  // namespace

Connection Connection::read(const std::filesystem::path& path) {
  constexpr Index longest = 4096;
  try {
    const Json file = Json::parse(io::File(path).text(0, longest));
    if (file.at("version") != protocol_version)
      throw InputError(fmt::format("{} is for protocol {}, not {}", path.string(), file["version"].dump(),
                                   protocol_version));
    Connection connection{file.at("address"), file.at("server_key"), file.at("client_key"),
                          file.at("client_secret")};
    const bool has_keys = connection.server_key.size() == key_length &&
                          connection.client_key.size() == key_length &&
                          connection.client_secret.size() == key_length;
    if (has_keys && connection.address.starts_with("tcp://")) return connection;
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): its message could quote a key.
  }
  throw InputError(fmt::format("{} is no connection file as `tomolith serve` writes it", path.string()));
}

void Connection::write(const std::filesystem::path& path, bool overwrite) const {
  const Json fields{{"version", protocol_version},
                    {"address", address},
                    {"server_key", server_key},
                    {"client_key", client_key},
                    {"client_secret", client_secret}};
  const std::string text = fields.dump(2) + "\n";
  io::require_vacant(path, overwrite);
  const io::Temporary hidden(path.parent_path(), path, std::ssize(text));
  const int descriptor = open(hidden.path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) io::fail_writing(path, errno);
  io::File file(descriptor, path);
  file.write(0, std::ssize(text), text.data());
  file.close();
  if (!io::move_into_place(hidden.path(), path, overwrite)) io::fail_existing(path);
}

std::pair<std::string, std::string> make_keys() {
  std::array<char, key_length + 1> open{};
  std::array<char, key_length + 1> secret{};
  if (zmq_curve_keypair(open.data(), secret.data()) != 0)
    throw Error("this ZeroMQ was built without CURVE encryption");
  return {open.data(), secret.data()};
}

int data_connections() { return static_cast<int>(std::clamp<Index>(Device::cpu().threads() / 2, 2, 6)); }

Outbox::Outbox() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "cannot make an event");
}

Outbox::~Outbox() { close(descriptor_); }

void Outbox::put(std::string peer, Message message) {
  const std::scoped_lock lock(mutex_);
  letters_.push_back({std::move(peer), std::move(message).release()});
  eventfd_write(descriptor_, 1);
}

std::deque<Outbox::Letter> Outbox::take() {
  const std::scoped_lock lock(mutex_);
  eventfd_t count = 0;
  eventfd_read(descriptor_, &count);
  return std::exchange(letters_, {});
}

void poll_briefly(std::vector<zmq::pollitem_t>& items) {
  constexpr int milliseconds = 100;
  if (zmq_poll(items.data(), static_cast<int>(items.size()), milliseconds) < 0 && zmq_errno() != EINTR)
    throw zmq::error_t();
}

std::vector<zmq::message_t> receive_now(zmq::socket_t& socket) {
  constexpr std::size_t most_parts = 8;
  std::vector<zmq::message_t> parts;
  for (bool more = true; more;) {
    zmq::message_t part;
    if (zmq_msg_recv(part.handle(), socket.handle(), ZMQ_DONTWAIT) < 0) break;
    more = part.more();
    if (parts.size() < most_parts) parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace tomolith::remote
