/* Tiles and calibration, in libingot_tasks. pictures.hpp is the same in C++, and docs/pictures.md
 * and docs/quantization.md have the options and the reports. Both need the runtime. */
#ifndef INGOT_PICTURES_H_
#define INGOT_PICTURES_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include "ingot/tasks_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs an engine that turns one picture into another, in tiles if the picture is too large for the
 * memory or for the engine's input. Use it on one thread at a time. */
typedef struct ingot_tiler ingot_tiler;

/* It loads the engine. */
INGOT_TASKS_API ingot_status ingot_tiler_create(ingot_runtime* runtime, const ingot_engine* engine,
                                                const ingot_option* options, ingot_tiler** tiler);
/* `picture` is on the host, with the input's type and layout, and any height and width. `result`
 * is on the host too, and valid until the next call. `progress` counts tiles, and may be null. */
INGOT_TASKS_API ingot_status ingot_tiler_run(ingot_tiler* tiler, const ingot_tensor* picture,
                                             ingot_progress_callback progress, void* user,
                                             ingot_tensor* result);
/* How the last picture was cut. */
INGOT_TASKS_API ingot_status ingot_tiler_describe(ingot_tiler* tiler, char** report);
INGOT_TASKS_API void ingot_tiler_destroy(ingot_tiler* tiler);

/* Sets every input of the context to the sample with this index. Unlike other callbacks, it may
 * call Ingot. It is asked for each sample several times. */
typedef ingot_status (*ingot_sample_callback)(void* user, size_t index, ingot_context* context);

/* Builds an engine whose weights and activations have 8 bits, with scales that suit the samples.
 * It takes the options of a build. `progress` may be null. */
INGOT_TASKS_API ingot_status ingot_calibrate(ingot_runtime* runtime, const ingot_builder* builder,
                                             const ingot_option* options, size_t sample_count,
                                             ingot_sample_callback sample,
                                             ingot_progress_callback progress, void* user,
                                             ingot_engine** engine, char** report);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* INGOT_PICTURES_H_ */
