#pragma once

#include <filesystem>

#include "tomolith/core/monitor.hpp"
#include "tomolith/tasks/resources.hpp"

namespace tomolith {

struct ServeOptions {
  std::string connection;
  std::string listen = "127.0.0.1:*";
  std::string root;
  double idle_timeout = 600;
  ResourceOptions resources;

  void declare(Options& options);
};

/// Serves jobs, one at a time, until `monitor` cancels. It calls `on_ready(address)` once the connection file
/// is there. This takes over the process: it moves to the root, and no other file can be used from then on.
void serve(const ServeOptions& options, bool overwrite, Monitor& monitor,
           const std::function<void(const std::string&)>& on_ready);

}  // namespace tomolith
