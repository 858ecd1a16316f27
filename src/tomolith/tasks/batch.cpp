#include "tomolith/tasks/batch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>

#include "tomolith/compute/host_memory.hpp"
#include "tomolith/core/error.hpp"
#include "tomolith/core/stopwatch.hpp"
#include "tomolith/tasks/batch_jobs.hpp"
#include "tomolith/tasks/settings.hpp"

namespace tomolith {
namespace {

using Status = BatchItem::Status;

/// What the scans have in common. The first that has a value gives it to the others.
class Shared {
 public:
  explicit Shared(SharingOptions sharing) : sharing_(sharing) {}

  /// The roll is found together with the center.
  void learn_axis(const Settings& settings) {
    if (!sharing_.share_center || !axis_.empty()) return;
    for (const char* name : {"center", "detector-roll"}) {
      if (const std::string value = value_of(settings, name); !value.empty()) axis_.emplace_back(name, value);
    }
  }
  void learn_range(std::optional<std::array<double, 2>> range) {
    if (sharing_.share_range && !range_) range_ = range;
  }

  void apply(ReconOptions& recon) const {
    const Options options(&recon);
    for (const auto& [name, value] : axis_) options.set(name, value);
  }
  void apply(EncodingOptions& encoding) const {
    if (range_) encoding.range = range_;
  }

  /// The name of an option with which a volume was made otherwise than `wanted` and the others, or nothing.
  std::string difference(const ReconRequest& wanted, const Metadata& volume) const {
    const ReconRequest made(volume);
    for (const auto& [name, value] : axis_) {
      if (value_of(volume.settings, name) != value) return "--" + name;
    }
    if (range_ && volume.sample_range != range_) return "--range";
    for (const ReconRequest* request : {&wanted, &made}) {
      for (const auto& [name, value] : request->options) {
        const bool is_shared = (sharing_.share_center && (name == "center" || name == "detector-roll")) ||
                               (sharing_.share_range && name == "range");
        if (!is_shared && value_of(wanted.options, name) != value_of(made.options, name)) return "--" + name;
      }
    }
    const auto place = [](const std::string& scan) {
      return std::filesystem::path(scan).lexically_normal() / "";
    };
    return place(made.scan) == place(wanted.scan) ? "" : "scan";
  }

 private:
  SharingOptions sharing_;
  Settings axis_;
  std::optional<std::array<double, 2>> range_;
};

/// Runs `work`, and turns a failure other than an interruption into the item's error.
void sparing_others(BatchItem& item, const std::function<void()>& work) {
  try {
    work();
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    item.status = Status::failed;
    item.error = error.what();
  }
}

/// Marks an item whose output is there. What is left of the same job is to be replaced.
void check_output(BatchJob& job, Shared& shared, BatchItem& item) {
  namespace fs = std::filesystem;
  const fs::path& path = job.output.path;
  if (job.output.overwrite || !fs::exists(path) || (fs::is_directory(path) && fs::is_empty(path))) return;
  const StackInfo volume = open_stack(path)->info();
  const ReconRequest wanted(job.scan, job.input, job.recon, job.output.encoding);
  if (const std::string other = shared.difference(wanted, volume.metadata); !other.empty()) {
    throw FileError(fmt::format("{} exists already, made with another {}; give --overwrite or another name",
                                path.string(), other));
  }
  shared.learn_axis(volume.metadata.settings);
  shared.learn_range(volume.metadata.sample_range);
  job.output.overwrite = !is_whole(volume) || (!job.page.report.empty() && !fs::exists(job.page.report));
  if (job.output.overwrite) return;
  item.status = Status::kept;
  item.report.shape = volume.shape;
  item.report.center = codec::real().parse(value_of(volume.metadata.settings, "center"));
}

/// Brings the rows that a plan reads into the system's cache, until they are needed.
void read_ahead(const ReconPlan& plan, const std::atomic<bool>& is_needed) {
  const Reader& views = *plan.sinograms.scan().projections;
  const Shape shape = views.info().shape;
  const Range rows = plan.sinograms.shape() == shape ? plan.selection.rows : Range{0, shape.y};
  std::vector<std::byte> frame(rows.size() * shape.x * size_of(views.info().type));
  Index room = free_host_memory() / 3;
  for (const Index view : plan.selection.views) {
    room -= std::ssize(frame);
    if (is_needed || room < 0) return;
    views.read({&view, 1}, rows, {0, shape.x}, frame.data());
  }
}

/// A job whose scan is opened and planned on a thread of its own.
class Prepared {
 public:
  Prepared(BatchJob job, Monitor& monitor)
      : job_(std::move(job)),
        watch_(monitor),
        planning_(watch_, false),
        thread_(std::async(std::launch::async, [this] {
          const Interruptible scope(planning_);
          scan_ = open_scan(job_.scan, job_.input);
          // Aligning takes the device, which the scan before is using.
          if (job_.recon.align) return;
          planned_.emplace(scan_, job_.recon, planning_);
          read_ahead(*planned_->plan, is_needed_);
        })) {}
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared() { is_needed_ = watch_.is_dropped = true; }

  /// Throws what the planning did.
  const ReconPlan& plan() {
    is_needed_ = true;
    if (thread_.valid()) thread_.get();
    if (!planned_) planned_.emplace(scan_, job_.recon, planning_);
    return *planned_->plan;
  }

  ReconReport run(const Shared& shared, const std::shared_future<std::vector<Device>>& devices,
                  Monitor& monitor) {
    shared.apply(job_.output.encoding);
    create_folders(job_);
    return with_page(job_.page, scan_, job_.recon, job_.output, monitor, [&](Monitor& running) {
      for (const std::string& note : planning_.remarks().notes) running.note(note);
      for (const std::string& warning : planning_.remarks().warnings) running.warn(warning);
      return planned_->run(devices, job_.output, running);
    });
  }

 private:
  struct Watch final : Monitor {
    explicit Watch(Monitor& its_batch) : batch(its_batch) {}
    bool cancelled() override { return is_dropped || batch.cancelled(); }

    Monitor& batch;
    std::atomic<bool> is_dropped = false;
  };

  BatchJob job_;
  Watch watch_;
  Transcript planning_;
  Scan scan_;
  std::optional<PlannedRecon> planned_;
  std::atomic<bool> is_needed_ = false;
  std::future<void> thread_;  ///< Last, so that it ends before the others go.
};

void check(const BatchOptions& options) {
  validated(options.input);
  validated(options.recon);
  if (options.recon.resources.ranks->size() > 1)
    throw InputError("ranks share one scan; start a batch without mpirun, or one mpirun for each scan");
  if (options.sharing.share_center && options.recon.center.column)
    throw InputError("--center gives all scans one center already; leave out --share-center");
  const EncodingOptions& encoding = options.output.encoding;
  if (options.sharing.share_range &&
      (encoding.range || size_of(encoding.type.value_or(DataType::float32)) > 2))
    throw InputError("--share-range applies only to an 8- or 16-bit --dtype without --range");
}

}  // namespace

void SharingOptions::declare(Options& options) {
  options.group("Batch");
  options.add("share-center", share_center, codec::flag(), "All scans take the center of the first");
  options.add("share-range", share_range, codec::flag(),
              "All 8- or 16-bit outputs take the range of the first");
}

const char* to_string(Status status) {
  return std::array{"made", "kept", "failed"}.at(static_cast<int>(status));
}

std::vector<BatchItem> reconstruct_batch(std::span<const std::filesystem::path> scans,
                                         const BatchOptions& options, Monitor& monitor,
                                         const std::function<void(const BatchItem&)>& done) {
  check(options);
  std::vector<BatchJob> jobs = jobs_of(scans, options);
  const std::shared_future<std::vector<Device>> devices = options.recon.resources.open_all();
  Shared shared(options.sharing);
  std::vector<BatchItem> items;
  std::vector<std::size_t> missing;
  for (BatchJob& job : jobs) {
    monitor.check();
    BatchItem& item = items.emplace_back(BatchItem{job.scan, job.output.path, Status::made});
    sparing_others(item, [&] { check_output(job, shared, item); });
    if (item.status == Status::made) missing.push_back(items.size() - 1);
    if (item.status != Status::made && done) done(item);
  }

  const auto prepare = [&](std::size_t turn) -> std::unique_ptr<Prepared> {
    if (turn == missing.size()) return nullptr;
    shared.apply(jobs[missing[turn]].recon);
    return std::make_unique<Prepared>(jobs[missing[turn]], monitor);
  };
  std::unique_ptr<Prepared> next = prepare(0);
  for (std::size_t turn = 0; turn < missing.size(); ++turn) {
    const Stopwatch clock;
    BatchItem& item = items[missing[turn]];
    const std::unique_ptr<Prepared> current = std::move(next);
    sparing_others(item, [&] { shared.learn_axis(current->plan().output().metadata.settings); });
    next = prepare(turn + 1);
    devices.get();  // A device that does not open fails all.
    PartMonitor part(monitor, 1.0 * turn / missing.size(), (turn + 1.0) / missing.size());
    Transcript transcript(part, false);
    if (item.status == Status::made)
      sparing_others(item, [&] { item.report = current->run(shared, devices, transcript); });
    // The next scan's budget comes from the memory that is free.
    for (const Device& device : devices.get()) device.trim();
    if (item.report.scaling) shared.learn_range(item.report.scaling->range);
    item.report.plan.reset();
    item.remarks = transcript.remarks();
    item.seconds = clock.seconds();
    for (const std::string& text : item.remarks.warnings)
      monitor.warn(fmt::format("{}: {}", item.scan.string(), text));
    if (done) done(item);
  }
  return items;
}

}  // namespace tomolith
