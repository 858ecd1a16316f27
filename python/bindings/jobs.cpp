// Reconstructions that go to files: one, on a daemon, or a batch.

#include "bridge.hpp"
#include "tomolith/remote/client.hpp"
#include "tomolith/tasks/batch.hpp"
#include "tomolith/tasks/settings.hpp"

namespace tomolith::python {
namespace {

using FileOnly = Both<EncodingOptions, PageOptions>;
using BatchOnly = Both<FileOnly, SharingOptions>;

void reconstruct_file(const Scan& scan, const ReconOptions& options, const Keywords& keywords,
                      const Path& path, bool overwrite, const Path& connection, nb::handle target) {
  const auto own = configured<FileOnly>(keywords);
  const OutputOptions output{path, overwrite, own};
  watched(target, [&](Monitor& watcher) {
    with_page(own, scan, options, output, watcher, [&](Monitor& monitor) {
      return connection.empty() ? reconstruct(scan, options, output, monitor)
                                : reconstruct_remotely(scan, options, connection, output, monitor);
    });
  });
}

nb::list run_batch(const std::vector<Path>& scans, const ScanOptions& input, const ReconOptions& recon,
                   const Keywords& keywords, const Path& path, bool overwrite, nb::handle target) {
  const auto own = configured<BatchOnly>(keywords);
  const std::vector<BatchItem> items = watched(target, [&](Monitor& monitor) {
    return reconstruct_batch(scans, {input, recon, own, own, {path, overwrite, own}}, monitor,
                             [&](const BatchItem& item) {
                               for (const std::string& note : item.remarks.notes)
                                 monitor.note(item.scan.string() + ": " + note);
                             });
  });
  nb::list rows;
  for (const BatchItem& item : items) {
    rows.append(nb::make_tuple(item.scan, item.output, to_string(item.status), to_text(item.error),
                               item.report.center));
  }
  return rows;
}

}  // namespace

void bind_jobs(nb::module_& module) {
  publish<FileOnly>(module, "page");
  publish<BatchOnly>(module, "batch");
  module.def("reconstruct", reconstruct_file);
  module.def("reconstruct_batch", run_batch);
  module.def("options_that_made", options_that_made, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace tomolith::python
