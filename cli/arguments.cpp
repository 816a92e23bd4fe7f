#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include "cli/tensor_files.h"

namespace ingot::cli {
namespace {

class Parser {
 public:
  Parser() : app_("Builds portable engines from ONNX models, and runs them.", "ingot") {
    app_.allow_windows_style_options(false);  // A path may start with a slash.
    app_.require_subcommand(1);
    app_.set_version_flag("--version", std::string("ingot ") + ingot_version());
    add_build();
    add_check();
    add_inspect();
    add_refit();
    add_replay();
    add_command("operators", "List the ONNX operators that Ingot takes, and their limits");
    if (INGOT_RUNTIME) {
      add_run();
      add_chat();
      add_transcribe();
      add_bench();
      add_verify();
      add_validate();
      add_cache();
      add_bundle();
      add_doctor();
    }
  }

  std::optional<Arguments> parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& done) {
      app_.exit(done);
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      if (argc > 1 && argv[1][0] != '-' && app_.get_subcommands().empty()) {
        wrong_usage(std::string("unknown command '") + argv[1] + "'. See ingot --help");
      }
      wrong_usage(std::string(error.what()) + ". See ingot --help");
    }
    const CLI::App& command = *app_.get_subcommands().front();
    a_.command = command.get_name();
    for (const CLI::App* action : command.get_subcommands()) a_.action = action->get_name();
    if (!a_.target.empty()) a_.runtime.emplace_back("target", a_.target);
    if (!a_.fp16_sums) a_.runtime.emplace_back("fp16_sums", "false");
    if (a_.round_activations) a_.runtime.emplace_back("round_activations", "true");
    if (a_.no_tf32) a_.runtime.emplace_back("tf32", "false");
    if (const auto [black, white] = a_.pictures.output_range;
        black == white || !std::isfinite(white - black))
      wrong_usage("--output-range needs two different numbers, such as -1,1");
    take_archive_of_inputs();
    return a_;
  }

 private:
  /// `--input FILE.npz`, with no name, gives every input.
  void take_archive_of_inputs() {
    const auto archive = std::ranges::find_if(a_.inputs, [](const std::string& given) {
      return given.ends_with(".npz") && given.find_first_of("=*") == std::string::npos;
    });
    if (archive == a_.inputs.end() || !a_.input_dir.empty() || !a_.others.empty()) return;
    a_.input_dir = *archive;
    a_.inputs.erase(archive);
  }

  CLI::App& add_command(const std::string& name, const std::string& help) {
    return add_command(app_, name, help);
  }

  CLI::App& add_command(CLI::App& parent, const std::string& name, const std::string& help) {
    CLI::App& command = *parent.add_subcommand(name, help);
    command.add_flag("--json", a_.json, "Print one JSON object and nothing else");
    return command;
  }

  static void add_list(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                       const std::string& form, const std::string& help) {
    command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
  }

  static CLI::Option* add_setting(CLI::App& command, const std::string& name, Options& options,
                                  const std::string& key, const std::string& help) {
    return command.add_option_function<std::string>(
        name, [&options, key](const std::string& value) { options.emplace_back(key, value); },
        help);
  }

  /// A setting that may be given many times.
  static void add_settings(CLI::App& command, const std::string& name, Options& options,
                           const std::string& key, const std::string& form,
                           const std::string& help) {
    add_setting(command, name, options, key, help)->type_name(form)->trigger_on_parse();
  }

  static CLI::Option* add_switch(CLI::App& command, const std::string& name, Options& options,
                                 const std::string& key, const std::string& value,
                                 const std::string& help) {
    return command.add_flag_callback(
        name, [&options, key, value] { options.emplace_back(key, value); }, help);
  }

  void add_plugins(CLI::App& command) {
    add_list(command, "--plugin", a_.plugins, "FILE",
             "The CUDA C++ of an operator that the model uses");
  }

  void add_allow_code(CLI::App& command) {
    add_switch(command, "--allow-code", a_.loading, "allow_code", "true",
               "Trust the plugins that the engine carries");
  }

  void add_budget(CLI::App& command) {
    add_setting(command, "--weight-budget", a_.loading, "weight_budget",
                "Stream the weights beyond this, such as 512M or 25%");
  }

  void add_target(CLI::App& command, const std::string& help) {
    command.add_option("--target", a_.target, help)->type_name("sm_86");
    add_setting(command, "--sms", a_.runtime, "sms", "Keep to at most this many SMs");
    add_kernel_options(command);
  }

  void add_kernel_options(CLI::App& command) {
    add_setting(command, "--shared-memory", a_.runtime, "shared_memory",
                "The most for a block, from 48K up");
    add_setting(command, "--longest-kernel-ms", a_.runtime, "longest_kernel_ms",
                "Cut kernels that would hold the GPU for longer");
    command.add_flag("--no-tf32", a_.no_tf32, "Multiply float32 exactly on a GPU");
    command.add_flag("--fp16-sums,!--no-fp16-sums", a_.fp16_sums,
                     "Sum short runs of a product in float16 on a GeForce card (the default)");
    command.add_flag(
        "--round-activations", a_.round_activations,
        "Round many rows to 8 or 4 bits for quantized weights: faster, and less exact");
  }

  void add_doctor() {
    CLI::App& command = add_command("doctor", "Say what this machine has and lacks, and the cures");
    command.add_flag("--benchmark", a_.benchmark, "Check and time each family of kernels too");
    add_device(command);
  }

  void add_device(CLI::App& command) {
    add_setting(command, "--device", a_.runtime, "device",
                "auto, cpu, cuda, cuda:N or luid:HEX; a list divides the model by layers");
    add_setting(command, "--split", a_.runtime, "split", "Each listed device's share, as in 3,2");
    add_setting(command, "--priority", a_.runtime, "priority", "Of the GPU's streams, from 0 to 5");
    add_target(command, "Use only this older architecture's instructions and limits");
    CLI::Option* cache =
        add_setting(command, "--cache", a_.runtime, "cache", "The file that keeps kernels");
    add_switch(command, "--no-cache", a_.runtime, "cache", "", "Keep no kernels")->excludes(cache);
    add_setting(command, "--cache-limit", a_.runtime, "cache_limit",
                "Its largest size; 1G if not given");
    add_settings(command, "--shipped-cache", a_.runtime, "shipped_cache", "FILE",
                 "A cache to read beneath that one");
    add_setting(command, "--threads", a_.runtime, "threads", "How many threads the CPU device has");
    add_setting(command, "--compile-threads", a_.runtime, "compile_threads",
                "How many kernels compile at once");
  }

  /// Gives the flags.
  std::vector<CLI::Option*> add_picture_options(CLI::App& command) {
    PictureArguments& pictures = a_.pictures;
    const auto add_numbers = [&](const std::string& name, std::vector<double>& numbers,
                                 const std::string& help) {
      return command.add_option(name, numbers, help)
          ->type_name("R,G,B")
          ->delimiter(',')
          ->allow_extra_args(false);
    };
    return {command.add_option("--fit", pictures.fit, "How a picture gets the input's size")
                ->type_name("stretch|crop[:SHARE]|pad[:GRAY]"),
            command.add_option("--filter", pictures.filter, "To resize with; bicubic if not given")
                ->check(CLI::IsMember({"bilinear", "bicubic"})),
            add_numbers("--mean", pictures.mean, "Is subtracted from a picture"),
            add_numbers("--std", pictures.deviation, "Then divides it"),
            command.add_option("--scale", pictures.scale,
                               "What white is before those; 1 if not given")};
  }

  void add_calibration(CLI::App& command) {
    CLI::Option* samples =
        command
            .add_option("--calibrate", a_.samples,
                        "Quantize activations too, to suit the inputs in this folder")
            ->type_name("DIR");
    add_setting(command, "--tolerance", a_.settings, "tolerance",
                "The largest error of a calibrated output; 0.1 if not given")
        ->needs(samples);
    add_setting(command, "--device", a_.runtime, "device",
                "To calibrate on: auto, cpu, cuda or cuda:N")
        ->needs(samples);
    for (CLI::Option* flag : add_picture_options(command)) flag->needs(samples);
  }

  void add_inference(CLI::App& command) {
    command.add_option("file", a_.file, "An engine, or an ONNX model")->required();
    add_list(command, "--input", a_.inputs, "[NAME=]FILE",
             "An input: .npy, .npz, .pb, .bin or a picture");
    add_picture_options(command);
    command.add_option("--input-dir", a_.input_dir,
                       "A folder with NAME.npy for each other input, or a .npz file");
    add_list(command, "--shape", a_.shapes, "NAME=1x3x224x224", "The shape of an input");
    add_switch(command, "--random-weights", a_.loading, "random_weights", "true",
               "Make up the weights that were stripped");
    add_budget(command);
    add_allow_code(command);
    add_setting(command, "--specialize", a_.context, "specialize",
                "lazy, eager or none: how a shape gets kernels of its own");
    add_setting(command, "--profile", a_.context, "profile",
                "The number of the engine's profile to follow");
    add_setting(command, "--seed", a_.context, "seed",
                "For random operators that have none; drawn anew if not given");
    add_switch(command, "--no-graphs", a_.context, "graphs", "false", "Launch kernels one by one");
    add_device(command);
  }

  void add_build() {
    CLI::App& command = add_command("build", "Turn a model into an engine. Needs no GPU");
    command.add_option("file", a_.file, "An ONNX model, a Hugging Face folder or a GGUF file")
        ->required();
    command.add_option("-o,--output", a_.output, "The engine to write")->required();
    add_list(command, "--shape", a_.shapes, "NAME=1x3x224x224", "Fix the shape of an input");
    add_list(command, "--keep-input", a_.kept_inputs, "NAME",
             "Keep an input that has an initializer, which else becomes a constant");
    add_settings(command, "--alias", a_.building, "alias", "OUTPUT=INPUT",
                 "Write an output over an input; both may have a *");
    add_setting(command, "--precision", a_.building, "precision",
                "model, or fp16 or bf16 for a float32 model's products");
    add_setting(command, "--quantize", a_.building, "quantize",
                "int8, int4, fp8 or nvfp4: round the weights of products, and list the errors");
    add_settings(command, "--keep-fp32", a_.building, "keep_fp32", "NODE",
                 "Exempt this node from --precision and --quantize; a * stands for any text");
    add_settings(command, "--input-type", a_.building, "input_type", "NAME=float16",
                 "Take an input as this type, and convert it; the name may have a *");
    add_settings(command, "--output-type", a_.building, "output_type", "NAME=float16",
                 "Give an output as this type");
    add_settings(command, "--input-frame", a_.building, "input_frame", "NAME=uint8,rgba",
                 "Take a picture as a video frame of this format, with any pitch");
    add_settings(command, "--output-frame", a_.building, "output_frame", "NAME=uint8,rgba",
                 "Give a picture as such a frame");
    add_switch(command, "--strip-weights", a_.building, "strip_weights", "true",
               "Leave out the floating-point weights");
    add_settings(command, "--profile", a_.building, "profile", "NAME=LEAST:USUAL:MOST,...",
                 "A hint of the shapes to come");
    add_plugins(command);
    if (INGOT_RUNTIME) add_calibration(command);
    add_checkpoint_options(command);
    add_setting(command, "--ranks", a_.task.building, "ranks",
                "Share a language model's work among so many GPUs, through NCCL");
  }

  void add_checkpoint_options(CLI::App& command) {
    Options& options = a_.task.building;
    add_setting(command, "--dtype", options, "dtype",
                "Of a checkpoint's products: float16, bfloat16 or float32");
    add_setting(command, "--capacity", options, "capacity", "The most tokens in a conversation");
    add_setting(command, "--cache-bits", options, "cache_bits",
                "8 halves the keys' and values' memory");
    add_setting(command, "--lora", options, "lora", "The folder of a LoRA adapter");
  }

  void add_chat() {
    CLI::App& command = add_command("chat", "Talk with a language model");
    TaskArguments& task = a_.task;
    command.add_option("model", a_.file, "An engine, a Hugging Face folder or a GGUF file")
        ->required();
    add_list(command, "--prompt", task.prompts, "TEXT",
             "A turn. With none, each line of standard input is one");
    CLI::Option* raw =
        command.add_flag("--raw", task.is_raw, "Continue the text, with no template");
    command.add_option("--system", task.system, "What the model is told first")->excludes(raw);
    command.add_option("--tools", task.tools, "A JSON file with tools that it may call")
        ->excludes(raw);
    command.add_option("--schema", task.schema, "A file with a JSON schema that replies keep to");
    const auto add_rule = [&](const std::string& key, const std::string& help) {
      std::string flag = "--" + key;
      std::ranges::replace(flag, '_', '-');
      add_setting(command, flag, a_.settings, key, help);
    };
    add_rule("max_tokens", "The most in a reply");
    add_rule("temperature", "0 takes the likeliest token; the model's own if not given");
    add_rule("top_k", "Draw from only so many of the likeliest tokens");
    add_rule("top_p", "Draw from only the likeliest that have this share");
    add_rule("min_p", "Draw none that is less likely than this share of the likeliest");
    add_rule("repetition_penalty", "Divides the logits of the tokens so far");
    add_rule("seed", "Drawn anew if not given");
    add_rule("speculate", "How many tokens to guess ahead, from the text or by the draft model");
    add_settings(command, "--stop", a_.settings, "stop", "TEXT", "Ends a reply");
    add_setting(command, "--draft", task.opening, "draft", "A small model that guesses ahead");
    add_setting(command, "--quantize", a_.building, "quantize",
                "int8, int4, fp8 or nvfp4: round a checkpoint's weights");
    add_checkpoint_options(command);
    CLI::Option* parallel =
        command.add_flag("--tensor-parallel", task.is_parallel,
                         "Have all the listed devices work on each layer, through NCCL");
    add_setting(command, "--rank-timeout", a_.runtime, "rank_timeout",
                "How many seconds they wait for each other; 60 if not given")
        ->needs(parallel);
    add_budget(command);
    add_device(command);
  }

  void add_transcribe() {
    CLI::App& command = add_command("transcribe", "Write down what is said in recordings");
    command.add_option("model", a_.file, "A Whisper checkpoint's folder, or its engine")
        ->required();
    command.add_option("audio", a_.others, "WAV, FLAC or MP3 files")->required();
    add_setting(command, "--language", a_.settings, "language",
                "Such as en; detected if not given");
    add_switch(command, "--translate", a_.settings, "translate", "true", "Write it in English");
    command.add_option("--srt", a_.task.subtitles, "Write subtitles to this file");
    add_setting(command, "--dtype", a_.task.building, "dtype", "float16, bfloat16 or float32");
    add_device(command);
  }

  void add_refit() {
    CLI::App& command = add_command("refit", "Give an engine other weights. Needs no GPU");
    command.add_option("file", a_.file, "An engine")->required();
    command
        .add_option("--weights", a_.others,
                    "An ONNX model, a safetensors file or a LoRA adapter's folder")
        ->required()
        ->expected(1);
    command.add_option("-o,--output", a_.output, "The engine to write")->required();
    add_switch(command, "--partial", a_.settings, "partial", "true",
               "Keep the weights that the file lacks");
    add_switch(command, "--ignore-unknown", a_.settings, "ignore_unknown", "true",
               "Pass over the tensors that the engine lacks");
    add_list(command, "--shape", a_.shapes, "NAME=1x3x224x224", "As it was given to build");
    add_plugins(command);
  }

  void add_replay() {
    CLI::App& command = add_command("replay", "Repeat the calls that INGOT_CAPTURE recorded");
    ReplayArguments& replay = a_.replay;
    command.add_option("trace", a_.file, "The trace's folder")->required();
    CLI::Option* output = command.add_option(
        "-o,--output", a_.output, "Write the last engine here; with --reduce, the smaller trace");
    command.add_option("--stop", replay.stop, "The last call to take")->type_name("[PROCESS:]CALL");
    CLI::Option* list = command.add_flag("--list", replay.lists, "List the calls");
    CLI::Option* cpp =
        command.add_option("--cpp", replay.program, "Write the last build as a C++ program");
    CLI::Option* onnx =
        command.add_option("--onnx", replay.model, "Write the last build as an ONNX model");
    if (!INGOT_RUNTIME) return;
    command.add_option("--device", replay.device,
                       "auto, cpu, cuda, cuda:N or luid:HEX; the recorded one if not given");
    add_allow_code(command);
    command
        .add_flag("--reduce", replay.reduces,
                  "Find the few layers that still fail, or differ from the CPU")
        ->needs(output)
        ->excludes(list, cpp, onnx);
  }

  void add_validate() {
    CLI::App& command =
        add_command("validate", "List every reason why an engine would not run on this machine");
    command.add_option("file", a_.file, "An engine")->required();
    add_switch(command, "--full", a_.settings, "full", "true", "Check every byte, and plan it");
    add_list(command, "--shape", a_.shapes, "NAME=1x3x224x224",
             "The shape of an input, to find the memory for");
    add_budget(command);
    add_allow_code(command);
    add_device(command);
  }

  void add_cache() {
    CLI::App& cache = *app_.add_subcommand("cache", "Look after a cache of kernels");
    cache.require_subcommand(1);
    const auto add_action = [&](const std::string& name, const std::string& help) -> CLI::App& {
      CLI::App& action = add_command(cache, name, help);
      action.add_option("--cache", a_.cache, "The file; the user's usual one if not given");
      return action;
    };
    add_action("stats", "Count what it holds");
    add_action("list", "List its entries, the latest used first");
    add_action("clear", "Empty it");
    add_action("merge", "Add what other caches hold")
        .add_option("others", a_.others, "Their files")
        ->required();
    CLI::App& prune = add_action("prune", "Remove damaged entries, and those used longest ago");
    add_setting(prune, "--limit", a_.settings, "limit", "The size to come down to, such as 200M");
    add_setting(prune, "--unused-days", a_.settings, "unused_days",
                "Remove what has not been used for so long");
    CLI::App& warm = add_action(
        "warm", "Compile all that an engine needs on any card of a target. Needs no GPU");
    warm.add_option("file", a_.file, "An engine, or an ONNX model")->required();
    add_settings(warm, "--target", a_.settings, "target", "sm_86", "A compute capability");
    add_setting(warm, "--compile-threads", a_.runtime, "compile_threads",
                "How many kernels compile at once");
    add_list(warm, "--shape", a_.shapes, "NAME=1x3x224x224",
             "Add the specialized kernels for this shape");
    add_kernel_options(warm);
    add_allow_code(warm);
  }

  void add_bundle() {
    CLI::App& command = add_command("bundle", "Write the folder that an app ships. Needs no GPU");
    command.add_option("engines", a_.others, "The app's engines")->required();
    command.add_option("-o,--output", a_.output, "A folder that is new or empty")->required();
    add_settings(command, "--target", a_.settings, "target", "sm_86",
                 "Warm a cache for it; every GeForce card's if neither this nor --nvrtc is given");
    command.add_flag("--nvrtc", a_.bundles_nvrtc, "Add the compiler of kernels");
    command.add_flag("--cpu", a_.bundles_cpu, "Add the module that runs without a GPU");
    add_kernel_options(command);
    add_allow_code(command);
  }

  void add_check() {
    CLI::App& command = add_command("check", "List every reason why a file would not build or run");
    command.add_option("file", a_.file, "An ONNX model, or an engine")->required();
    add_plugins(command);
    add_list(command, "--shape", a_.shapes, "NAME=1x3x224x224", "Fix the shape of an input");
  }

  void add_inspect() {
    CLI::App& command =
        add_command("inspect", "Show an engine's inputs, outputs, weights, graph and plan");
    command.add_option("file", a_.file, "An engine, or an ONNX model")->required();
    command.add_flag("--graph", a_.graph, "List every weight and node");
    if (!INGOT_RUNTIME) return;
    add_target(command, "Show the plan for this architecture, or for cpu");
    add_list(command, "--shape", a_.shapes, "NAME=1x3x224x224",
             "The shape of an input, for the plan");
    command.add_flag("--source", a_.source, "Show the source of the plan's kernels");
  }

  void add_run() {
    CLI::App& command =
        add_command("run", "Run a model on its inputs, or on each file of a folder");
    add_inference(command);
    command.add_option("--output-dir", a_.output_dir, "Write NAME.npy here for each output");
    command.add_option("more", a_.others, "More files for the last --input");
    add_list(command, "-o,--output", a_.outputs, "[NAME=]FILE",
             "Write a .png, .jpg or .npy file; for many, a folder or a name with a *");
    command
        .add_option("--output-range", a_.pictures.output_range,
                    "The black and the white of a picture of floats; 0,1 if not given")
        ->type_name("BLACK,WHITE")
        ->delimiter(',');
    command
        .add_option("--labels", a_.labels,
                    "Print the likeliest of the classes that this file names")
        ->type_name("FILE");
    add_setting(command, "--tile", a_.tiling, "tile",
                "Run a picture in tiles of at most so many pixels a side");
    add_setting(command, "--overlap", a_.tiling, "overlap",
                "The pixels that a tile takes from each neighbour");
    add_setting(command, "--memory", a_.tiling, "memory",
                "Run in tiles that keep the device's memory under this, such as 1G");
  }

  void add_bench() {
    CLI::App& command =
        add_command("bench", "Time inferences. Inputs that are not given are made up");
    add_inference(command);
    CLI::Option* tune =
        command.add_flag("--tune", a_.tune, "First find the fastest kernels, and keep them");
    add_setting(command, "--candidates", a_.tuning, "candidates", "How many to try for each kernel")
        ->needs(tune);
    command.add_flag("--per-kernel", a_.per_kernel, "Time each kernel too");
  }

  void add_verify() {
    CLI::App& command = add_command(
        "verify", "Compare the GPU with the CPU, and name the first kernel that differs");
    add_inference(command);
    command.add_option("--expected-dir", a_.expected_dir,
                       "Compare with the outputs in this folder or .npz file instead");
    add_setting(command, "--reference", a_.verifying, "reference", "cpu or interpreter");
    add_setting(command, "--tolerance", a_.verifying, "tolerance",
                "The largest relative error; 0.01 if not given");
  }

  CLI::App app_;
  Arguments a_;
};

}  // namespace

std::optional<Arguments> parse_arguments(const std::vector<std::string>& words) {
  std::vector<const char*> pointers(words.size());
  std::ranges::transform(words, pointers.begin(), [](const std::string& x) { return x.c_str(); });
  return Parser().parse(static_cast<int>(pointers.size()), pointers.data());
}

Options reading_options(const Arguments& arguments) {
  Options options =
      each_as("shape", arguments.shapes) + each_as("keep_input", arguments.kept_inputs);
  for (const std::string& path : arguments.plugins) options.emplace_back("plugin", read_file(path));
  return options;
}

Options each_as(const std::string& key, const std::vector<std::string>& values) {
  Options options;
  for (const std::string& value : values) options.emplace_back(key, value);
  return options;
}

}  // namespace ingot::cli
