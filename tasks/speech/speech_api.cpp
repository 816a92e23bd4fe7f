#include "ingot/speech.h"
#include "support/options.h"
#include "tasks/boundary.h"
#include "tasks/llm/build.h"
#include "tasks/speech/transcriber.h"

struct ingot_transcriber {
  ingot::tasks::Transcriber transcriber;
};

using namespace ingot;         // NOLINT(google-build-using-namespace)
using namespace ingot::tasks;  // NOLINT(google-build-using-namespace)

ingot_status ingot_transcriber_open(const char* path, const ingot_option* options,
                                    ingot_transcriber** transcriber) {
  return create(transcriber, [&] {
    const OptionList list(options, runtime_keys({"dtype", "quantize", "random_weights"}));
    const Runtime runtime(options_among(options, runtime_keys()));
    return Transcriber(
        runtime,
        open_or_build(required(path, "path"), options_among(options, {"dtype", "quantize"})),
        options_among(options, {"random_weights"}));
  });
}

ingot_status ingot_transcribe_file(ingot_transcriber* transcriber, const char* path,
                                   const ingot_option* options, char** report) {
  return tasks::report(report, [&] {
    return required(transcriber, "transcriber")
        .transcriber.transcribe([&] { return read_sound(required(path, "path")); }, options);
  });
}

ingot_status ingot_transcribe_samples(ingot_transcriber* transcriber, const float* samples,
                                      size_t count, int rate, const ingot_option* options,
                                      char** report) {
  return tasks::report(report, [&] {
    return required(transcriber, "transcriber")
        .transcriber.transcribe(
            [&] { return resampled(required(samples, count, "list of samples"), rate); }, options);
  });
}

void ingot_transcriber_destroy(ingot_transcriber* transcriber) { delete transcriber; }
