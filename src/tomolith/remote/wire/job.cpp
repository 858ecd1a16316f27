#include "tomolith/remote/wire/job.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tomolith/core/error.hpp"

namespace tomolith::remote {

Job::Job(Message request, std::string peer, Outbox& outbox, double idle_seconds)
    : request_(std::move(request)),
      names_(request_.head().at("inputs")),
      control_peer_(std::move(peer)),
      outbox_(outbox),
      idle_seconds_(idle_seconds) {
  if (std::ssize(names_) > most_streams || std::ssize(request_.head().at("outputs")) > most_streams)
    throw InputError(fmt::format("a job has at most {} inputs and as many outputs", most_streams));
  for (const std::string& name : names_) {
    if (name.size() > 100 || !inputs_.try_emplace(name).second)
      throw InputError("each input needs a short name of its own");
  }
  send_status();
}

void Job::accept(const std::string& peer, Message message) {
  const std::scoped_lock lock(mutex_);
  since_heard_ = {};
  const Json& head = message.head();
  if (const std::string type = message.type(); type == "ping") {
    const bool is_new = peer != control_peer_ && std::ranges::count(data_peers_, peer) == 0;
    if (is_new && std::ssize(data_peers_) < most_streams) data_peers_.push_back(peer);
    acknowledged_ = std::clamp(head.value("taken", Index{0}), acknowledged_, sent_);
    if (peer == control_peer_) send_status();
  } else if (type == "end") {
    runs_ = std::max<Index>(0, head.at("runs"));
  } else if (type != "frames") {
    throw InputError("a message has an unknown type");
  } else if (!has_failed_) {
    const Frames frames = message.frames();
    const auto input = inputs_.find(frames.stream);
    if (input == inputs_.end()) throw InputError("frames came for a stream that is no input of the job");
    // The message that filled the window may have overtaken others.
    input->second.received += message.cost();
    if (!is_running_ ||
        input->second.received - input->second.taken > window + largest_payload + message_cost)
      throw InputError("frames came before the job ran, or beyond the window");
    if (!input->second.waiting.try_emplace({frames.run, frames.first}, std::move(message)).second)
      throw InputError(fmt::format("frame {} of {} came twice", frames.first, frames.stream));
  }
  changed_.notify_all();
}

double Job::silence() {
  const std::scoped_lock lock(mutex_);
  return since_heard_.seconds();
}

void Job::send_status() {
  Json taken = Json::object();
  for (const auto& [name, input] : inputs_) taken[name] = input.taken;
  outbox_.put(
      control_peer_,
      Message({{"type", "status"}, {"running", is_running_}, {"progress", progress_}, {"taken", taken}}));
}

void Job::wait(std::unique_lock<std::mutex>& lock, const char* awaited,
               const std::function<bool()>& is_ready) {
  // Another task of the graph may fail meanwhile.
  for (const Stopwatch clock;
       !changed_.wait_for(lock, std::chrono::milliseconds(50), [&] { return has_failed_ || is_ready(); });) {
    Interruptible::monitor().check();
    if (clock.seconds() > idle_seconds_)
      throw Error(fmt::format("the job waited {} s for {}, which is the daemon's --idle-timeout",
                              idle_seconds_, awaited));
  }
  check();
}

void Job::start() {
  const std::scoped_lock lock(mutex_);
  is_running_ = true;
  send_status();
}

std::optional<std::vector<Frames>> Job::await_run(Index run) {
  std::unique_lock lock(mutex_);
  const auto is_over = [&] { return runs_ && run >= *runs_; };
  const auto has_begun = [&](const auto& input) { return input.second.waiting.contains({run, 0}); };
  wait(lock, "frames", [&] {
    return is_over() || (inputs_.empty() ? runs_.has_value() : std::ranges::all_of(inputs_, has_begun));
  });
  if (is_over()) return {};
  std::vector<Frames> openings;
  openings.reserve(names_.size());
  for (const std::string& name : names_) openings.push_back(inputs_[name].waiting.at({run, 0}).frames());
  return openings;
}

Message Job::take(const Frames& opening, Index first) {
  std::unique_lock lock(mutex_);
  Input& input = inputs_.at(opening.stream);
  wait(lock, "frames", [&] { return input.waiting.contains({opening.run, first}); });
  Message message = std::move(input.waiting.extract({opening.run, first}).mapped());
  input.taken += message.cost();
  send_status();
  const Frames frames = message.frames();
  if (frames.shape.y != opening.shape.y || frames.shape.x != opening.shape.x || frames.type != opening.type ||
      frames.total != opening.total)
    throw InputError(fmt::format("frame {} of {} differs from the first of its run in shape, type or total",
                                 first, frames.stream));
  return message;
}

void Job::send(Json head, Index bytes, const std::function<void(std::byte*)>& fill) {
  std::unique_lock lock(mutex_);
  wait(lock, "the client to take results", [&] { return sent_ - acknowledged_ < window; });
  head["sequence"] = sequence_;
  std::string peer = data_peers_.empty() ? control_peer_ : data_peers_[sequence_ % std::ssize(data_peers_)];
  ++sequence_;
  sent_ += bytes + message_cost;
  lock.unlock();
  Message message(std::move(head), bytes);
  if (fill) fill(message.payload().data());
  outbox_.put(std::move(peer), std::move(message));
}

void Job::fail(const std::exception_ptr& error) {
  const std::scoped_lock lock(mutex_);
  if (has_failed_.exchange(true)) return;
  if (error) outbox_.put(control_peer_, Message(error_head(error)));
  for (auto& [name, input] : inputs_) input.waiting.clear();
  changed_.notify_all();
}

void Job::progress(double fraction) {
  const std::scoped_lock lock(mutex_);
  progress_ = fraction;
}

}  // namespace tomolith::remote
