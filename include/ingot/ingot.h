/* Ingot's C ABI. ingot.hpp is the same in C++, and docs/api.md has the options and the reports.
 *
 * A function that can fail returns a status, and then ingot_last_error says why. Strings are UTF-8.
 * Handles may be destroyed in any order, and destroying null does nothing. Engines, runtimes and
 * models may be used on many threads at once; a builder or a context on one at a time. A callback
 * gets back the `user` that came with it, and must not call Ingot. A file that a call has read may
 * be changed or removed once the call returns. If it changes sooner, the call may fail.
 *
 * The structs here will never change. What is added comes as options, or as new functions. */
#ifndef INGOT_INGOT_H_
#define INGOT_INGOT_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(INGOT_EXPORTS)
#define INGOT_API __declspec(dllexport)
#elif defined(_WIN32)
#define INGOT_API __declspec(dllimport)
#elif defined(__GNUC__)
#define INGOT_API __attribute__((visibility("default")))
#else
#define INGOT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t ingot_status;
enum {
  INGOT_OK = 0,
  INGOT_ERROR_ARGUMENT = 1,    /* A call was given something that it cannot take. */
  INGOT_ERROR_FILE = 2,        /* A model, engine or tensor file is missing, damaged or invalid. */
  INGOT_ERROR_UNSUPPORTED = 3, /* Valid, but beyond what Ingot does. */
  INGOT_ERROR_DEVICE = 4,      /* The GPU, its driver or a compiler failed, in no way below. */
  INGOT_ERROR_MEMORY = 5,
  INGOT_ERROR_SYSTEM = 6,
  INGOT_ERROR_INTERNAL = 7,  /* A bug in Ingot. */
  INGOT_ERROR_CANCELLED = 8, /* The progress callback asked for it. */
  /* What this PC lacks. ingot_user_message has a sentence for its user. */
  INGOT_ERROR_NO_DRIVER = 9,
  INGOT_ERROR_OLD_DRIVER = 10, /* For Ingot, or for the NVRTC that is there. */
  INGOT_ERROR_NO_GPU = 11,     /* There is a driver, but no GPU, or not the one that was named. */
  INGOT_ERROR_OLD_GPU = 12,
  INGOT_ERROR_NO_NVRTC = 13,
  INGOT_ERROR_NO_CPU_MODULE = 14,
  INGOT_ERROR_DEVICE_LOST = 15 /* All that was made on it can only be destroyed. */
};

/* Numbered as in ONNX. */
typedef int32_t ingot_type;
enum {
  INGOT_FLOAT32 = 1,
  INGOT_UINT8 = 2,
  INGOT_INT8 = 3,
  INGOT_UINT16 = 4,
  INGOT_INT16 = 5,
  INGOT_INT32 = 6,
  INGOT_INT64 = 7,
  INGOT_BOOL = 9,
  INGOT_FLOAT16 = 10,
  INGOT_FLOAT64 = 11,
  INGOT_UINT32 = 12,
  INGOT_UINT64 = 13,
  INGOT_BFLOAT16 = 16,
  /* Each of these takes a byte, and lies in its low bits. */
  INGOT_FLOAT8E4M3FN = 17,
  INGOT_FLOAT8E4M3FNUZ = 18,
  INGOT_FLOAT8E5M2 = 19,
  INGOT_FLOAT8E5M2FNUZ = 20,
  INGOT_UINT4 = 21,
  INGOT_INT4 = 22,
  INGOT_FLOAT4E2M1 = 23,
  INGOT_FLOAT8E8M0 = 24,
  INGOT_UINT2 = 25,
  INGOT_INT2 = 26,
  INGOT_FLOAT6E2M3 = 27,
  INGOT_FLOAT6E3M2 = 28
};

typedef int32_t ingot_memory;
enum {
  INGOT_HOST = 0, /* Ingot copies it. */
  /* Kernels use it in place. It starts at a multiple of 16 bytes. Only a frame may have strides. */
  INGOT_DEVICE = 1,
  INGOT_CUDA_ARRAY = 2 /* A frame's CUarray, which each inference copies on the device. */
};

/* A dimension that is known only at run time. */
enum { INGOT_DYNAMIC = -1 };

typedef struct ingot_tensor {
  ingot_type type;
  ingot_memory memory;
  size_t rank;
  const int64_t* shape;
  const int64_t* strides; /* In elements. Null for dense and row-major. */
  const void* data;
} ingot_tensor;

/* Options come as an array that ends with a null key, or as null. An unknown key is an error. */
typedef struct ingot_option {
  const char* key;
  const char* value;
} ingot_option;

INGOT_API const char* ingot_version(void);
/* Of this thread's last call that failed. */
INGOT_API const char* ingot_last_error(void);
/* For libraries that are built on this one: sets that message, and gives the status back. */
INGOT_API ingot_status ingot_fail(ingot_status status, const char* message);
/* What happened and what to do, in English for the app's user. Never null. */
INGOT_API const char* ingot_user_message(ingot_status status);
/* Frees a report: the JSON that a function gave as `char**`. */
INGOT_API void ingot_free(char* report);
/* Null and zero for a number that is no type. */
INGOT_API const char* ingot_type_name(ingot_type type);
INGOT_API size_t ingot_type_size(ingot_type type);

typedef int32_t ingot_log_level;
enum { INGOT_LOG_DEBUG = 0, INGOT_LOG_INFO = 1, INGOT_LOG_WARNING = 2 };

/* Called on any thread, but on one at a time. */
typedef void (*ingot_log_callback)(void* user, ingot_log_level level, const char* message);
/* For the whole process. Null restores standard error. The one before is not called again. */
INGOT_API ingot_status ingot_set_log_callback(ingot_log_callback callback, void* user,
                                              ingot_log_level least);

/* Returns zero to cancel. `total` is zero if it is not known. */
typedef int32_t (*ingot_progress_callback)(void* user, const char* stage, int64_t done,
                                           int64_t total);
/* For the calls that this thread makes. It is called on this thread, many times a second. */
INGOT_API ingot_status ingot_set_progress_callback(ingot_progress_callback callback, void* user);

/* Records this process's calls in a folder, as INGOT_CAPTURE does. See docs/capture.md. */
INGOT_API ingot_status ingot_capture_start(const char* trace, const ingot_option* options);
INGOT_API void ingot_capture_stop(void);
/* From now on, a capture that INGOT_CAPTURE started may hold the weights and the inputs that the
 * app gives from memory, as one that the app started does. */
INGOT_API ingot_status ingot_allow_capture(void);

/* Tensors that own their elements, on the host. Files in memory come as such, of INGOT_UINT8. */

typedef struct ingot_array ingot_array;

/* Reads an ONNX TensorProto, as in a .pb file. Not in libingot_lean. */
INGOT_API ingot_status ingot_array_read_onnx(const char* path, ingot_array** array);
/* A dense copy, rounded to `type`. */
INGOT_API ingot_status ingot_array_convert(const ingot_tensor* tensor, ingot_type type,
                                           ingot_array** array);
INGOT_API const ingot_tensor* ingot_array_tensor(const ingot_array* array);
INGOT_API void ingot_array_destroy(ingot_array* array);

/* Engines: portable, and immutable. */

typedef struct ingot_engine ingot_engine;

/* An input or an output. It lives as long as its engine. */
typedef struct ingot_port {
  const char* name;
  ingot_type type;
  size_t rank;
  const int64_t* shape;
} ingot_port;

/* Reads the file into memory, and checks every byte. */
INGOT_API ingot_status ingot_engine_open(const char* path, ingot_engine** engine);
/* It can leave the weights unread, which is quick however large they are. */
INGOT_API ingot_status ingot_engine_open_with_options(const char* path, const ingot_option* options,
                                                      ingot_engine** engine);
/* Copies the bytes. */
INGOT_API ingot_status ingot_engine_from_memory(const void* data, size_t size,
                                                ingot_engine** engine);
/* The file appears whole, or not at all. One that it replaces keeps its permissions. */
INGOT_API ingot_status ingot_engine_save(const ingot_engine* engine, const char* path);
INGOT_API ingot_status ingot_engine_to_memory(const ingot_engine* engine, ingot_array** bytes);
INGOT_API const ingot_port* ingot_engine_inputs(const ingot_engine* engine, size_t* count);
INGOT_API const ingot_port* ingot_engine_outputs(const ingot_engine* engine, size_t* count);
INGOT_API ingot_status ingot_engine_weight(const ingot_engine* engine, const char* name,
                                           ingot_array** values);
/* It lives as long as the engine. Null if there is no such key. */
INGOT_API const char* ingot_engine_metadata(const ingot_engine* engine, const char* key);
INGOT_API ingot_status ingot_engine_describe(const ingot_engine* engine, char** report);
/* Gives the same handle, which then takes one more ingot_engine_destroy. */
INGOT_API ingot_engine* ingot_engine_retain(const ingot_engine* engine);
INGOT_API void ingot_engine_destroy(ingot_engine* engine);

/* Each makes an engine that has other values for the weights of these names, or fails for all. The
 * tensors, on the host, are copied. */
INGOT_API ingot_status ingot_engine_refit(const ingot_engine* engine, const char* const* names,
                                          const ingot_tensor* tensors, size_t count,
                                          const ingot_option* options, ingot_engine** refitted);
/* A safetensors file or, but in libingot_lean, an ONNX model. */
INGOT_API ingot_status ingot_engine_refit_from_file(const ingot_engine* engine, const char* path,
                                                    const ingot_option* options,
                                                    ingot_engine** refitted);
/* The bytes of such a file, which are copied. */
INGOT_API ingot_status ingot_engine_refit_from_memory(const ingot_engine* engine, const void* data,
                                                      size_t size, const ingot_option* options,
                                                      ingot_engine** refitted);

/* The builder. A layer is an ONNX operator, with ONNX's meaning. A call that fails adds nothing.
 * libingot_lean has none of this section. */

typedef struct ingot_builder ingot_builder;

/* Zero is an optional input left out. */
typedef uint64_t ingot_value;

/* A branch of an If, or the body of a loop. */
typedef uint64_t ingot_graph;

/* Of a tensor, a sequence of tensors, or an optional of either. */
typedef struct ingot_value_type {
  ingot_type element;
  int32_t is_sequence;
  int32_t is_optional;
  int32_t has_rank;
  size_t rank;
  const int64_t* shape;
  const char* const* labels; /* As for ingot_builder_add_input. */
} ingot_value_type;

typedef int32_t ingot_attribute_kind;
enum {
  INGOT_ATTRIBUTE_REAL = 1,     /* One double. */
  INGOT_ATTRIBUTE_INTEGER = 2,  /* One int64_t. */
  INGOT_ATTRIBUTE_STRING = 3,   /* `count` chars. A list of strings has commas between them. */
  INGOT_ATTRIBUTE_TENSOR = 4,   /* One ingot_tensor. */
  INGOT_ATTRIBUTE_GRAPH = 5,    /* One ingot_graph. */
  INGOT_ATTRIBUTE_REALS = 6,    /* `count` doubles. */
  INGOT_ATTRIBUTE_INTEGERS = 7, /* `count` int64_t. */
  INGOT_ATTRIBUTE_TYPE = 13     /* One ingot_value_type. */
};

typedef struct ingot_attribute {
  const char* name;
  ingot_attribute_kind kind;
  size_t count;
  const void* data;
} ingot_attribute;

typedef struct ingot_layer {
  const char* op;
  const char* domain; /* May be null, as may the name. */
  const char* name;
  int64_t opset; /* Zero stands for 25, now and in later versions. */
  const ingot_value* inputs;
  size_t input_count;
  const ingot_attribute* attributes;
  size_t attribute_count;
} ingot_layer;

INGOT_API ingot_status ingot_builder_create(ingot_builder** builder);
/* `labels` is null, or names dynamic dimensions for people; an entry may be null. */
INGOT_API ingot_status ingot_builder_add_input(ingot_builder* builder, const ingot_port* port,
                                               const char* const* labels, ingot_value* value);
INGOT_API ingot_status ingot_builder_add_input_of_type(ingot_builder* builder, const char* name,
                                                       const ingot_value_type* type,
                                                       ingot_value* value);
INGOT_API ingot_status ingot_builder_add_constant(ingot_builder* builder, const char* name,
                                                  const ingot_tensor* tensor, ingot_value* value);
/* A weight whose values come with a refit. */
INGOT_API ingot_status ingot_builder_add_placeholder(ingot_builder* builder, const ingot_port* port,
                                                     ingot_value* value);
/* Lets later layers use an operator that is written in CUDA C++. See docs/plugins.md. */
INGOT_API ingot_status ingot_builder_add_plugin(ingot_builder* builder, const char* source);
INGOT_API ingot_status ingot_builder_add_layer(ingot_builder* builder, const ingot_layer* layer,
                                               ingot_value* outputs, size_t output_count);
/* The constants and layers between these two are the graph's, and may read the values around it.
 * They are checked when a layer takes the graph, since that gives its inputs their types. */
INGOT_API ingot_status ingot_builder_begin_graph(ingot_builder* builder, ingot_value* inputs,
                                                 size_t input_count);
INGOT_API ingot_status ingot_builder_end_graph(ingot_builder* builder, const ingot_value* outputs,
                                               size_t output_count, ingot_graph* graph);
INGOT_API ingot_status ingot_builder_mark_output(ingot_builder* builder, const char* name,
                                                 ingot_value value);
INGOT_API ingot_status ingot_builder_set_metadata(ingot_builder* builder, const char* key,
                                                  const char* value);
/* Makes a builder, and adds a model's inputs, layers and outputs to it. With `load_weights` false,
 * a weight stays in its file until it is needed, and that call fails if the file has changed. */
INGOT_API ingot_status ingot_builder_from_onnx(const char* path, const ingot_option* options,
                                               ingot_builder** builder);
/* Copies the bytes. */
INGOT_API ingot_status ingot_builder_from_onnx_memory(const void* data, size_t size,
                                                      const ingot_option* options,
                                                      ingot_builder** builder);
INGOT_API ingot_status ingot_builder_build(const ingot_builder* builder,
                                           const ingot_option* options, ingot_engine** engine);
INGOT_API void ingot_builder_destroy(ingot_builder* builder);

/* Reports all that keeps a model from building, or an engine from running. It fails only for a file
 * that cannot be read at all. */
INGOT_API ingot_status ingot_check(const char* path, const ingot_option* options, char** report);

/* The ONNX operators that the builder takes, with their limits. */
INGOT_API ingot_status ingot_operators(char** report);

/* The rest is not in a library that was built for build servers. */

/* The kernels and memory that the engine would have on a target. Needs no GPU. */
INGOT_API ingot_status ingot_engine_plan(const ingot_engine* engine, const ingot_option* options,
                                         char** report);
/* The PTX and the registers of a kernel whose source a plan gave. Needs NVRTC, but no GPU. */
INGOT_API ingot_status ingot_compile_kernel(const char* source, const ingot_option* options,
                                            char** report);
/* Lists the GPUs that are new enough, and then the CPU if its module is there. It opens no GPU. */
INGOT_API ingot_status ingot_devices(char** report);
/* What this machine has and lacks, with the cures. Takes a runtime's options. With
 * `benchmark`, it also checks and times each family of kernels on the GPU. */
INGOT_API ingot_status ingot_diagnose(const ingot_option* options, char** report);

/* Reports every reason why an engine would not run on this machine. */
INGOT_API ingot_status ingot_validate(const char* path, const ingot_option* options, char** report);
INGOT_API ingot_status ingot_validate_memory(const void* data, size_t size,
                                             const ingot_option* options, char** report);

/* Cache files. A null path is the user's usual one. Runtimes may be using them meanwhile. */

INGOT_API ingot_status ingot_cache_describe(const char* path, const ingot_option* options,
                                            char** report);
INGOT_API ingot_status ingot_cache_prune(const char* path, const ingot_option* options);
INGOT_API ingot_status ingot_cache_merge(const char* path, const char* other);
INGOT_API ingot_status ingot_cache_clear(const char* path);
/* Compiles all that the engine needs on any card of a target. Needs no GPU. */
INGOT_API ingot_status ingot_cache_warm(const char* path, const ingot_engine* engine,
                                        const ingot_option* options, char** report);

/* A device, with its compiler and its cache of kernels. */
typedef struct ingot_runtime ingot_runtime;

/* The app's device memory. Both are called on any thread, until all that was made from the runtime
 * has been destroyed. `allocate` gives a multiple of 256, or null; no work uses what is freed. */
typedef struct ingot_allocator {
  void* (*allocate)(void* user, size_t bytes);
  void (*free)(void* user, void* memory, size_t bytes);
  void* user;
} ingot_allocator;

/* A plugin's operands, on the host. It writes the elements of `outputs`. */
typedef struct ingot_plugin_call {
  const ingot_tensor* inputs;
  size_t input_count;
  const ingot_tensor* outputs;
  size_t output_count;
  const ingot_attribute* attributes; /* Numbers: its attributes, and its named dimensions. */
  size_t attribute_count;
} ingot_plugin_call;

/* Called on the thread that enqueues. Any status but INGOT_OK fails the inference. */
typedef ingot_status (*ingot_plugin_callback)(void* user, const ingot_plugin_call* call);

/* Unless the options name a GPU, it works in this thread's CUDA context, if there is one. */
INGOT_API ingot_status ingot_runtime_create(const ingot_option* options, ingot_runtime** runtime);
INGOT_API ingot_status ingot_runtime_create_with_allocator(const ingot_option* options,
                                                           const ingot_allocator* allocator,
                                                           ingot_runtime** runtime);
/* The CPU form of the plugin DOMAIN.OPERATOR, for the models that are loaded after this. */
INGOT_API ingot_status ingot_runtime_register_plugin(ingot_runtime* runtime, const char* name,
                                                     ingot_plugin_callback callback, void* user);
/* For engines with collectives: see docs/gpus.md. One rank makes an id, a text that ingot_free
 * frees, and all give it to their runtimes. Or each gives its own ncclComm_t, before it loads such
 * an engine. That must outlive all that is made from the runtime. If the ranks fail, Ingot aborts
 * it. */
INGOT_API ingot_status ingot_nccl_id(char** id);
INGOT_API ingot_status ingot_runtime_set_communicator(ingot_runtime* runtime, void* communicator);
/* The runtime's own cache, as the bytes of a cache file. */
INGOT_API ingot_status ingot_runtime_export_cache(ingot_runtime* runtime, ingot_array** bytes);
INGOT_API ingot_status ingot_runtime_import_cache(ingot_runtime* runtime, const void* data,
                                                  size_t size);
/* Tuning choices, as a runtime's report lists them, in place of the cache's. A context takes them
 * up when it is created or configured. */
INGOT_API ingot_status ingot_runtime_set_tactics(ingot_runtime* runtime,
                                                 const ingot_option* tactics);
/* Between any memory of the host and of the device, the app's too, that no work is using and that
 * does not overlap. It waits for the copy. */
INGOT_API ingot_status ingot_runtime_copy(ingot_runtime* runtime, void* to, const void* from,
                                          size_t size);
/* Waits for all the work in its CUDA context, the app's too. */
INGOT_API ingot_status ingot_runtime_wait(ingot_runtime* runtime);
INGOT_API ingot_status ingot_runtime_describe(const ingot_runtime* runtime, char** report);
INGOT_API void ingot_runtime_destroy(ingot_runtime* runtime);

/* Device memory, for an app that has no CUDA of its own. No inference may be using it when it is
 * written, read or destroyed. */
typedef struct ingot_buffer ingot_buffer;

/* It starts at a multiple of 256, and holds zeros. */
INGOT_API ingot_status ingot_buffer_create(ingot_runtime* runtime, size_t size,
                                           ingot_buffer** buffer);
INGOT_API void* ingot_buffer_data(const ingot_buffer* buffer);
INGOT_API ingot_status ingot_buffer_write(ingot_buffer* buffer, size_t offset, const void* data,
                                          size_t size);
INGOT_API ingot_status ingot_buffer_read(ingot_buffer* buffer, size_t offset, void* data,
                                         size_t size);
/* On the device, between buffers of one runtime, or between parts of one that do not overlap. */
INGOT_API ingot_status ingot_buffer_copy(ingot_buffer* to, size_t to_offset,
                                         const ingot_buffer* from, size_t from_offset, size_t size);
INGOT_API void ingot_buffer_destroy(ingot_buffer* buffer);

/* What Vulkan or Direct3D 12 has exported from the runtime's GPU. See docs/frames.md. A handle is
 * an opaque file descriptor, which is Ingot's once it is imported; or on Windows a HANDLE, which
 * stays the app's. */

typedef int32_t ingot_handle_kind;
enum {
  INGOT_VULKAN_MEMORY = 1,
  INGOT_VULKAN_DEDICATED_MEMORY = 2,
  INGOT_D3D12_HEAP = 3,
  INGOT_D3D12_RESOURCE = 4,
  INGOT_VULKAN_SEMAPHORE = 5,
  INGOT_VULKAN_TIMELINE_SEMAPHORE = 6,
  INGOT_D3D12_FENCE = 7
};

typedef struct ingot_semaphore ingot_semaphore;

/* `size` is that of the whole allocation. */
INGOT_API ingot_status ingot_buffer_import(ingot_runtime* runtime, ingot_handle_kind kind,
                                           intptr_t handle, size_t size, ingot_buffer** buffer);
INGOT_API ingot_status ingot_semaphore_import(ingot_runtime* runtime, ingot_handle_kind kind,
                                              intptr_t handle, ingot_semaphore** semaphore);
INGOT_API void ingot_semaphore_destroy(ingot_semaphore* semaphore);

/* An engine on a device: its kernels compiled, and its weights prepared. */
typedef struct ingot_model ingot_model;

/* Where a list of these is taken, an input whose shape is fixed may be left out. */
typedef struct ingot_input_shape {
  const char* name;
  size_t rank;
  const int64_t* shape;
} ingot_input_shape;

/* Bytes of the device's memory. All but the weights are for one context. */
typedef struct ingot_needs {
  uint64_t weights;
  uint64_t scratch; /* For ingot_context_set_scratch. */
  uint64_t inputs;  /* Unless they are in the app's memory, and likewise the outputs. */
  uint64_t outputs;
  uint64_t other;
  int32_t are_exact; /* Zero if the engine branches, loops or counts, and then takes more. */
} ingot_needs;

INGOT_API ingot_status ingot_model_load(ingot_runtime* runtime, const ingot_engine* engine,
                                        const ingot_option* options, ingot_model** model);
/* Has the kernels for these shapes made in the background, and does not wait. `has_ended` may be
 * null; call again to learn when it turns nonzero. */
INGOT_API ingot_status ingot_model_prepare(ingot_model* model, const ingot_input_shape* shapes,
                                           size_t count, int32_t* has_ended);
INGOT_API ingot_status ingot_model_needs(ingot_model* model, const ingot_input_shape* shapes,
                                         size_t count, ingot_needs* needs);
/* These three wait for the inferences that have been enqueued. None of them compiles. */
/* Takes the weights of an engine that differs in nothing else. If it fails, the old ones stay. */
INGOT_API ingot_status ingot_model_refit(ingot_model* model, const ingot_engine* engine);
INGOT_API ingot_status ingot_model_unload_weights(ingot_model* model);
INGOT_API ingot_status ingot_model_reload_weights(ingot_model* model, const ingot_option* options);
/* For what an app keeps of a model's results. The count says cheaply that its weights have changed.
 * The fingerprint is two words that stand for its graph and its weights, all of which it reads. */
INGOT_API uint64_t ingot_model_refit_count(const ingot_model* model);
INGOT_API ingot_status ingot_model_fingerprint(ingot_model* model, uint64_t* words);
INGOT_API void ingot_model_destroy(ingot_model* model);
/* As ingot_buffer_create, on the GPU that this input must be on. For a model on several, that is
 * the first, unless an output is written over the input. */
INGOT_API ingot_status ingot_buffer_create_for(ingot_model* model, const char* input, size_t size,
                                               ingot_buffer** buffer);

/* The inputs, outputs and working memory of one stream of inferences. */
typedef struct ingot_context ingot_context;

/* Gives device memory for an output of this type and shape, or null. It stays the app's. */
typedef void* (*ingot_output_allocator)(void* user, const char* name, const ingot_tensor* tensor,
                                        size_t bytes);
/* `origins` are the names of the kernel's nodes. */
typedef void (*ingot_profiler)(void* user, const char* kernel, const char* const* origins,
                               size_t origin_count, double milliseconds);

INGOT_API ingot_status ingot_context_create(ingot_model* model, ingot_context** context);
/* Works on the caller's CUstream, which belongs to the runtime's CUDA context. */
INGOT_API ingot_status ingot_context_create_on_stream(ingot_model* model, void* stream,
                                                      ingot_context** context);
/* The CUstream that it works on, for other contexts to follow it on. Null on the CPU. */
INGOT_API void* ingot_context_stream(const ingot_context* context);
/* Changes the options that are given, from the next inference on. */
INGOT_API ingot_status ingot_context_configure(ingot_context* context, const ingot_option* options);
/* The app's device memory to work in, at a multiple of 256 bytes. Nothing stays in it between
 * inferences, so contexts that take turns can share it. Null returns to the context's own. */
INGOT_API ingot_status ingot_context_set_scratch(ingot_context* context, void* data,
                                                 size_t capacity);
/* It is asked in each inference, for each output that is not bound. Null removes it. */
INGOT_API ingot_status ingot_context_set_output_allocator(ingot_context* context,
                                                          ingot_output_allocator allocator,
                                                          void* user);
/* Inferences then wait for each kernel, and tell of it. Null removes it. */
INGOT_API ingot_status ingot_context_set_profiler(ingot_context* context, ingot_profiler profiler,
                                                  void* user);
/* An input stays set until it is set again. */
INGOT_API ingot_status ingot_context_set_input(ingot_context* context, const char* name,
                                               const ingot_tensor* tensor);
/* For the inputs as they are set. `shape` has room for the output's rank. A dimension that depends
 * on their data is INGOT_DYNAMIC. */
INGOT_API ingot_status ingot_context_output_shape(ingot_context* context, const char* name,
                                                  int64_t* shape);
/* Has an output written to the caller's device memory, rather than to the context's. */
INGOT_API ingot_status ingot_context_bind_output(ingot_context* context, const char* name,
                                                 void* data, size_t capacity);
/* The same for an output of just this type and shape. A frame may have strides, or be an array. */
INGOT_API ingot_status ingot_context_set_output(ingot_context* context, const char* name,
                                                const ingot_tensor* tensor);
/* The inferences that follow wait for a semaphore; or it is signalled after those so far. Neither
 * holds up the caller. A binary semaphore ignores `value`. */
INGOT_API ingot_status ingot_context_await(ingot_context* context, const ingot_semaphore* semaphore,
                                           uint64_t value);
INGOT_API ingot_status ingot_context_signal(ingot_context* context,
                                            const ingot_semaphore* semaphore, uint64_t value);
/* Starts an inference. On a GPU it returns at once, unless it must wait for a size that data
 * decides. If the stream is being captured, the inference joins the app's graph, unless it would
 * wait so or draws random numbers: then it fails. */
INGOT_API ingot_status ingot_context_enqueue(ingot_context* context);
/* Fails if an inference since the last wait met an index out of range or sizes that do not fit, or
 * overflowed the precision that its engine was built with. So does an enqueue that knows of it; the
 * context's destruction logs it. */
INGOT_API ingot_status ingot_context_wait(ingot_context* context);
/* Waits, and copies an output to the host. */
INGOT_API ingot_status ingot_context_read_output(ingot_context* context, const char* name,
                                                 ingot_array** array);
/* The same in two halves. The first waits only if data decides the output's shape. The second waits
 * for that inference alone, so the next may be running meanwhile; it fails as ingot_context_wait
 * would. */
typedef struct ingot_download ingot_download;
INGOT_API ingot_status ingot_download_start(ingot_context* context, const char* name,
                                            ingot_download** download);
INGOT_API ingot_status ingot_download_finish(ingot_download* download, ingot_array** array);
INGOT_API void ingot_download_destroy(ingot_download* download);
/* Where an output is on the device. Valid until the context's inputs are set, or it runs again. If
 * data decides its shape, this may wait for that, and fail as ingot_context_wait would. */
INGOT_API ingot_status ingot_context_get_output(ingot_context* context, const char* name,
                                                ingot_tensor* tensor);
/* Times the likeliest kernels on the inputs that are set, and keeps the best in the cache. */
INGOT_API ingot_status ingot_context_tune(ingot_context* context, const ingot_option* options);
INGOT_API ingot_status ingot_context_bench(ingot_context* context, const ingot_option* options,
                                           char** report);
/* Runs the inputs that are set on another device too, and finds the first kernel that differs.
 * `expected` is null, or has a tensor for each output to compare with instead. */
INGOT_API ingot_status ingot_context_verify(ingot_context* context, const ingot_tensor* expected,
                                            const ingot_option* options, char** report);
INGOT_API ingot_status ingot_context_describe(ingot_context* context, char** report);
INGOT_API void ingot_context_destroy(ingot_context* context);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif /* INGOT_INGOT_H_ */
