/* Language models, in libingot_tasks. chat.hpp is the same in C++, and docs/llm.md has the options
 * and the reports. Tokenizers and language models may be used on many threads at once; a
 * conversation on one at a time. */
#ifndef INGOT_CHAT_H_
#define INGOT_CHAT_H_

#include "ingot/tasks_api.h"

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#ifdef __cplusplus
extern "C" {
#endif

/* Whether it is a folder or a GGUF file. Else it may be an engine or an ONNX model. */
INGOT_TASKS_API int ingot_is_checkpoint(const char* path);
/* An engine of a Hugging Face folder or a GGUF file, with its tokenizer. It needs no GPU. */
INGOT_TASKS_API ingot_status ingot_checkpoint_build(const char* path, const ingot_option* options,
                                                    ingot_engine** engine);
/* An engine with the LoRA adapter in this folder, which ingot_model_refit takes. */
INGOT_TASKS_API ingot_status ingot_llm_adapt(const ingot_engine* engine, const char* folder,
                                             ingot_engine** adapted);

typedef struct ingot_tokenizer ingot_tokenizer;

/* Of a tokenizer.json, a Hugging Face folder, a GGUF file or an engine's file. */
INGOT_TASKS_API ingot_status ingot_tokenizer_open(const char* path, ingot_tokenizer** tokenizer);
/* Gives a list of int64. */
INGOT_TASKS_API ingot_status ingot_tokenizer_encode(const ingot_tokenizer* tokenizer,
                                                    const char* text, size_t size,
                                                    const ingot_option* options,
                                                    ingot_array** tokens);
/* Gives UTF-8, as a list of uint8. */
INGOT_TASKS_API ingot_status ingot_tokenizer_decode(const ingot_tokenizer* tokenizer,
                                                    const int64_t* tokens, size_t count,
                                                    const ingot_option* options,
                                                    ingot_array** text);
/* What the chat template makes of a JSON list of messages. */
INGOT_TASKS_API ingot_status ingot_tokenizer_render(const ingot_tokenizer* tokenizer,
                                                    const char* messages,
                                                    const ingot_option* options, char** report);
INGOT_TASKS_API void ingot_tokenizer_destroy(ingot_tokenizer* tokenizer);

/* The rest is not in a library that was built for build servers. */

/* A language model on a device, with the cache that its conversations share. */
typedef struct ingot_llm ingot_llm;

/* Of an engine's file, or of a checkpoint, on a runtime of its own. */
INGOT_TASKS_API ingot_status ingot_llm_open(const char* path, const ingot_option* options,
                                            ingot_llm** llm);
/* Of a model that the app has loaded from this engine, and may refit between calls. The runtime and
 * the model must outlive it and its conversations. */
INGOT_TASKS_API ingot_status ingot_llm_create(ingot_runtime* runtime, ingot_model* model,
                                              const ingot_engine* engine,
                                              const ingot_option* options, ingot_llm** llm);
/* The small engine that draws tokens for this one. To do without NVRTC, warm a cache for both. */
INGOT_TASKS_API ingot_status ingot_llm_sampler(const ingot_engine* engine, ingot_engine** sampler);
INGOT_TASKS_API ingot_status ingot_llm_describe(ingot_llm* llm, char** report);
INGOT_TASKS_API void ingot_llm_destroy(ingot_llm* llm);

/* Messages, or else one plain text. A call that changes or saves it first ends a reply that is
 * being written, and keeps what that has so far. */
typedef struct ingot_conversation ingot_conversation;

typedef struct ingot_candidate {
  int64_t token;
  double logprob;
} ingot_candidate;

/* A token of a reply, and the text that it makes certain, which may be none. That never ends within
 * a character or a stop string. The last piece may have text alone, and the token -1. */
typedef struct ingot_piece {
  const char* text; /* A null character follows it. */
  size_t size;
  int64_t token;
  double logprob;
  const ingot_candidate* alternatives; /* The likeliest tokens, if they were asked for. */
  size_t alternative_count;
} ingot_piece;

INGOT_TASKS_API ingot_status ingot_conversation_create(ingot_llm* llm, const ingot_option* options,
                                                       ingot_conversation** conversation);
/* A message of "user", "system", "assistant" or "tool". With a null role, plain text. */
INGOT_TASKS_API ingot_status ingot_conversation_add(ingot_conversation* conversation,
                                                    const char* role, const char* text);
/* A message as a JSON object, such as one with calls of tools. */
INGOT_TASKS_API ingot_status ingot_conversation_add_json(ingot_conversation* conversation,
                                                         const char* message);
INGOT_TASKS_API ingot_status ingot_conversation_add_tokens(ingot_conversation* conversation,
                                                           const int64_t* tokens, size_t count);
/* Begins a reply, which joins the conversation when it ends. All of a model's replies that have
 * begun are written together. */
INGOT_TASKS_API ingot_status ingot_conversation_begin(ingot_conversation* conversation,
                                                      const ingot_option* options);
/* Waits for the next piece, which is valid until the next call. It is null once the reply is over.
 */
INGOT_TASKS_API ingot_status ingot_conversation_next(ingot_conversation* conversation,
                                                     const ingot_piece** piece);
/* Ends the reply soon. It may be called on any thread, at any time. */
INGOT_TASKS_API void ingot_conversation_cancel(ingot_conversation* conversation);
/* Keeps only the first `count` messages, or tokens of a plain text. */
INGOT_TASKS_API ingot_status ingot_conversation_rewind(ingot_conversation* conversation,
                                                       size_t count);
/* For an app that chooses tokens itself: float32 [count, words], of the token after each. */
INGOT_TASKS_API ingot_status ingot_conversation_logits(ingot_conversation* const* conversations,
                                                       size_t count, ingot_array** logits);
/* The file has the keys and values too. Those are restored only for the very same weights. */
INGOT_TASKS_API ingot_status ingot_conversation_save(ingot_conversation* conversation,
                                                     const char* path);
INGOT_TASKS_API ingot_status ingot_conversation_restore(ingot_conversation* conversation,
                                                        const char* path);
INGOT_TASKS_API ingot_status ingot_conversation_describe(ingot_conversation* conversation,
                                                         char** report);
INGOT_TASKS_API void ingot_conversation_destroy(ingot_conversation* conversation);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* INGOT_CHAT_H_ */
