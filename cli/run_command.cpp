// `ingot run`: from files to results, for one inference or for each file of a folder.
#include <fmt/format.h>

#include <chrono>

#include "cli/commands.h"
#include "cli/reports.h"
#include "ingot/pictures.hpp"

namespace ingot::cli {
namespace {

class Runner {
 public:
  Runner(const Arguments& arguments, ProgressBar& bar)
      : arguments_(arguments),
        bar_(bar),
        given_(arguments),
        engine_(open(given_.overrides())),
        members_(given_.expand(engine_)),
        shared_(given_.gather(engine_, false)),
        results_(arguments, engine_, given_.output_frames(), !members_.empty()),
        fitter_(arguments.runtime) {
    if (!arguments.labels.empty()) labels_.emplace(arguments.labels, engine_.outputs());
    if (!arguments.tiling.empty() && !has_one_way_through())
      wrong_usage("--tile, --overlap and --memory need a model with one input and one output");
    Paths written;
    for (const std::string& member : members_.empty() ? Paths{""} : members_)
      written = concatenated(std::move(written), results_.paths(member));
    check_output_files(arguments,
                       concatenated(concatenated(given_.files(), members_), {arguments.labels}),
                       written);
  }

  ExitCode run() && {
    if (!members_.empty()) return run_each();
    Job job = prepare(std::move(shared_));
    load(job);
    const Outcome outcome = finish(job, "");
    print_run(arguments_, describe(job.is_tiled), startup_ms(), outcome);
    return kDone;
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Job {
    Inputs inputs;
    bool is_tiled;
  };

  /// The time to the first result leaves out the driver's start, and the inputs' files.
  template <class Work>
  auto starting(const Work& work) {
    const Clock::time_point start = Clock::now();
    auto result = work();
    if (!has_result_) startup_ += Clock::now() - start;
    return result;
  }
  [[nodiscard]] double startup_ms() const {
    return std::chrono::duration<double, std::milli>(startup_).count();
  }

  Engine open(const Options& overrides) {
    return starting([&] { return open_engine(arguments_.file, overrides); });
  }

  [[nodiscard]] bool has_one_way_through() const {
    return engine_.inputs().size() == 1 && engine_.outputs().size() == 1;
  }

  /// A model that takes any size gets the whole picture from the tiler, if the memory allows it.
  [[nodiscard]] bool wants_tiles(const Inputs& inputs) const {
    if (!arguments_.tiling.empty()) return true;
    if (!has_one_way_through() || !results_.has_picture() || inputs[0].picture() == nullptr)
      return false;
    const std::optional<PictureSize> size = size_to_fit(inputs[0]);
    if (!size) return true;
    const Picture& picture = *inputs[0].picture();
    return !asks_for_a_size() && (picture.height > (*size)[0] || picture.width > (*size)[1]);
  }
  [[nodiscard]] bool asks_for_a_size() const {
    return !arguments_.pictures.fit.empty() || !arguments_.shapes.empty();
  }

  /// It checks all that it can before anything is compiled.
  [[nodiscard]] Job prepare(Inputs inputs) const {
    check_picture_flags(inputs, arguments_.pictures);
    const bool is_tiled = wants_tiles(inputs);
    for (const Input& input : inputs) {
      if (!is_tiled || input.picture() != nullptr) check_shape(input, engine_);
    }
    return {std::move(inputs), is_tiled};
  }

  void load(const Job& job) {
    const Runtime& runtime = fitter_.runtime();
    const Options settings = Options{{"specialize", "none"}} + arguments_.context;
    if (job.is_tiled && !tiler_) {
      tiler_ = starting([&] {
        return Tiler(runtime, engine_, arguments_.loading + settings + arguments_.tiling);
      });
    } else if (!job.is_tiled && !context_) {
      context_ = starting([&] { return Context(runtime.load(engine_, arguments_.loading)); });
      context_->configure(settings);
    }
  }

  /// They last until the next inference.
  NamedViews infer(const NamedArrays& inputs, bool is_tiled) {
    if (is_tiled)
      return {{engine_.outputs()[0].name,
               starting([&] { return tiler_->run(inputs[0].second, bar_.callback()); })}};
    starting([&] {
      for (const auto& [name, array] : inputs) context_->set_input(name, array);
      return context_->run(), true;
    });
    outputs_ = transformed(engine_.outputs(), [&](const Port& port) {
      return std::pair(port.name, context_->output(port.name));
    });
    return {outputs_.begin(), outputs_.end()};
  }

  Outcome finish(Job& job, const std::string& member) {
    Outcome outcome{.file = member};
    NamedArrays tensors;
    for (Input& input : job.inputs) {
      if (!job.is_tiled || asks_for_a_size())
        outcome.notes.push_back(fit(input, arguments_.pictures, fitter_));
      tensors.emplace_back(input.port.name, tensor_of(input, arguments_.pictures));
    }
    std::erase(outcome.notes, "");
    outcome.outputs = infer(tensors, job.is_tiled);
    has_result_ = true;
    if (job.is_tiled) outcome.tiles = tiler_->describe();
    for (const auto& [name, scores] : outcome.outputs) {
      if (labels_ && name == labels_->output()) outcome.top = labels_->likeliest(scores);
    }
    const auto source = std::ranges::find_if(job.inputs, &Input::picture);
    outcome.notes = concatenated(
        outcome.notes, results_.write(member, outcome.outputs,
                                      source != job.inputs.end() ? &*source : nullptr, fitter_));
    if (!arguments_.outputs.empty()) outcome.written = results_.paths(member);
    return outcome;
  }

  [[nodiscard]] std::string describe(bool is_tiled) {
    return is_tiled ? tiler_->describe() : context_->describe();
  }

  /// What is wrong with one file ends the work on that file alone.
  ExitCode run_each() {
    ManyOutcomes outcomes(arguments_);
    const auto attempt = [&](const std::string& member, const auto& work) {
      try {
        work();
        return true;
      } catch (const Exception& error) {
        if (error.status() != INGOT_ERROR_FILE && error.status() != INGOT_ERROR_ARGUMENT &&
            error.status() != INGOT_ERROR_MEMORY)
          throw;
        bar_.wipe();
        outcomes.add_failure(member, error.what());
        return false;
      }
    };
    for (const std::string& member : members_) {
      bar_.show("files", &member - members_.data(), std::ssize(members_));
      Job job{};
      if (!attempt(member,
                   [&] { job = prepare(concatenated({given_.read_member(member)}, shared_)); }))
        continue;
      load(job);
      attempt(member, [&] {
        const Outcome outcome = finish(job, member);
        bar_.wipe();
        outcomes.add(outcome);
      });
    }
    return outcomes.finish(tiler_ || context_ ? describe(!context_) : "{}", startup_ms());
  }

  const Arguments& arguments_;
  ProgressBar& bar_;
  Clock::duration startup_{};
  bool has_result_ = false;
  GivenInputs given_;
  Engine engine_;
  Paths members_;  ///< Of the folder or the pattern, if an input has one.
  Inputs shared_;  ///< The other inputs.
  ResultFiles results_;
  std::optional<Labels> labels_;
  Fitter fitter_;
  std::optional<Context> context_;
  std::optional<Tiler> tiler_;
  NamedArrays outputs_;
};

}  // namespace

ExitCode run(const Arguments& arguments, ProgressBar& bar) { return Runner(arguments, bar).run(); }

}  // namespace ingot::cli
