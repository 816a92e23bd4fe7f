/* Speech to text, in libingot_tasks. speech.hpp is the same in C++, and docs/speech.md has the
 * options and the report. It is not in a library that was built for build servers. */
#ifndef INGOT_SPEECH_H_
#define INGOT_SPEECH_H_

#include "ingot/tasks_api.h"

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#ifdef __cplusplus
extern "C" {
#endif

/* A Whisper model on a device. It may be used on one thread at a time. */
typedef struct ingot_transcriber ingot_transcriber;

/* Of a Hugging Face folder, or of the file of an engine that was built from one. */
INGOT_TASKS_API ingot_status ingot_transcriber_open(const char* path, const ingot_option* options,
                                                    ingot_transcriber** transcriber);
/* Of a WAV, FLAC or MP3 file. */
INGOT_TASKS_API ingot_status ingot_transcribe_file(ingot_transcriber* transcriber, const char* path,
                                                   const ingot_option* options, char** report);
/* Of one channel, from -1 to 1, with `rate` samples a second. */
INGOT_TASKS_API ingot_status ingot_transcribe_samples(ingot_transcriber* transcriber,
                                                      const float* samples, size_t count, int rate,
                                                      const ingot_option* options, char** report);
INGOT_TASKS_API void ingot_transcriber_destroy(ingot_transcriber* transcriber);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* INGOT_SPEECH_H_ */
