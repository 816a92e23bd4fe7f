/* Ingot's C ABI. ingot.hpp is the same in C++, and docs/api.md has the options and the reports.
 *
 * A function that can fail returns a status, and then ingot_last_error says why. Strings are UTF-8.
 * Handles may be destroyed in any order, and destroying null does nothing. Engines, runtimes and
 * models may be used on many threads at once; a builder or a context on one at a time.
 *
 * The structs here will never change. What is added comes as options, or as new functions. */
#ifndef INGOT_INGOT_H_
#define INGOT_INGOT_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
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
  INGOT_ERROR_DEVICE = 4,      /* The GPU, its driver or a compiler is missing or failed. */
  INGOT_ERROR_MEMORY = 5,
  INGOT_ERROR_SYSTEM = 6,
  INGOT_ERROR_INTERNAL = 7 /* A bug in Ingot. */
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
  INGOT_HOST = 0,  /* Ingot copies it. */
  INGOT_DEVICE = 1 /* Kernels use it in place. It is dense, and starts at a multiple of 16 bytes. */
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
/* Frees a report: the JSON that a function gave as `char**`. */
INGOT_API void ingot_free(char* report);
/* Null and zero for a number that is no type. */
INGOT_API const char* ingot_type_name(ingot_type type);
INGOT_API size_t ingot_type_size(ingot_type type);

/* Tensors that own their elements, on the host. */

typedef struct ingot_array ingot_array;

/* Reads an ONNX TensorProto, as in a .pb file. */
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

/* Maps the file, which must not be changed in place while anything made from it lives. */
INGOT_API ingot_status ingot_engine_open(const char* path, ingot_engine** engine);
/* Copies the bytes. */
INGOT_API ingot_status ingot_engine_from_memory(const void* data, size_t size,
                                                ingot_engine** engine);
/* The file appears whole, or not at all. */
INGOT_API ingot_status ingot_engine_save(const ingot_engine* engine, const char* path);
INGOT_API const ingot_port* ingot_engine_inputs(const ingot_engine* engine, size_t* count);
INGOT_API const ingot_port* ingot_engine_outputs(const ingot_engine* engine, size_t* count);
INGOT_API ingot_status ingot_engine_describe(const ingot_engine* engine, char** report);
INGOT_API void ingot_engine_destroy(ingot_engine* engine);

/* The builder. A layer is an ONNX operator, with ONNX's meaning. A call that fails adds nothing. */

typedef struct ingot_builder ingot_builder;

/* Zero is an optional input left out. */
typedef uint64_t ingot_value;

typedef int32_t ingot_attribute_kind;
enum {
  INGOT_ATTRIBUTE_REAL = 1,    /* One double. */
  INGOT_ATTRIBUTE_INTEGER = 2, /* One int64_t. */
  INGOT_ATTRIBUTE_STRING = 3,  /* `count` chars. A list of strings has commas between them. */
  INGOT_ATTRIBUTE_TENSOR = 4,  /* One ingot_tensor. */
  INGOT_ATTRIBUTE_REALS = 6,   /* `count` doubles. */
  INGOT_ATTRIBUTE_INTEGERS = 7 /* `count` int64_t. */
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
INGOT_API ingot_status ingot_builder_add_constant(ingot_builder* builder, const char* name,
                                                  const ingot_tensor* tensor, ingot_value* value);
INGOT_API ingot_status ingot_builder_add_layer(ingot_builder* builder, const ingot_layer* layer,
                                               ingot_value* outputs, size_t output_count);
INGOT_API ingot_status ingot_builder_mark_output(ingot_builder* builder, const char* name,
                                                 ingot_value value);
INGOT_API ingot_status ingot_builder_set_metadata(ingot_builder* builder, const char* key,
                                                  const char* value);
/* Makes a builder, and adds a model's inputs, layers and outputs to it. Its files are mapped. */
INGOT_API ingot_status ingot_builder_from_onnx(const char* path, const ingot_option* options,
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
/* What this machine has and lacks, with the cures. Takes a runtime's options. */
INGOT_API ingot_status ingot_diagnose(const ingot_option* options, char** report);

/* A device, with its compiler and its cache of kernels. */
typedef struct ingot_runtime ingot_runtime;

INGOT_API ingot_status ingot_runtime_create(const ingot_option* options, ingot_runtime** runtime);
INGOT_API ingot_status ingot_runtime_describe(const ingot_runtime* runtime, char** report);
INGOT_API void ingot_runtime_destroy(ingot_runtime* runtime);

/* An engine on a device: its kernels compiled, and its weights prepared. */
typedef struct ingot_model ingot_model;

INGOT_API ingot_status ingot_model_load(ingot_runtime* runtime, const ingot_engine* engine,
                                        const ingot_option* options, ingot_model** model);
INGOT_API void ingot_model_destroy(ingot_model* model);

/* The inputs, outputs and working memory of one stream of inferences. */
typedef struct ingot_context ingot_context;

INGOT_API ingot_status ingot_context_create(ingot_model* model, ingot_context** context);
/* Works on the caller's CUstream, which belongs to the GPU's primary context. */
INGOT_API ingot_status ingot_context_create_on_stream(ingot_model* model, void* stream,
                                                      ingot_context** context);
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
/* Starts an inference. On a GPU it returns at once, or once the data has decided all sizes. */
INGOT_API ingot_status ingot_context_enqueue(ingot_context* context);
/* Fails if an inference since the last wait met an index out of range. */
INGOT_API ingot_status ingot_context_wait(ingot_context* context);
/* Waits, and copies an output to the host. */
INGOT_API ingot_status ingot_context_read_output(ingot_context* context, const char* name,
                                                 ingot_array** array);
/* Where an output is on the device. Valid until the context's inputs are set, or it runs again. */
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
