/* Answers each line of standard input.      chat MODEL
 * MODEL is an engine, a Hugging Face folder or a GGUF file. */
#include "ingot/chat.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(ingot_status status) {
  if (status == INGOT_OK) return;
  fprintf(stderr, "error: %s\n", ingot_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  static char line[1 << 20];
  const ingot_option options[] = {{"max_tokens", "500"}, {NULL, NULL}};
  ingot_llm* llm = NULL;
  ingot_conversation* chat = NULL;
  const ingot_piece* piece = NULL;
  if (argc != 2) return fputs("usage: chat MODEL\n", stderr), 2;

  check(ingot_llm_open(argv[1], NULL, &llm));
  check(ingot_conversation_create(llm, NULL, &chat));
  while (fgets(line, sizeof line, stdin) != NULL) {
    line[strcspn(line, "\r\n")] = '\0';
    check(ingot_conversation_add(chat, "user", line));
    check(ingot_conversation_begin(chat, options));
    while (check(ingot_conversation_next(chat, &piece)), piece != NULL) {
      fwrite(piece->text, 1, piece->size, stdout);
      fflush(stdout);
    }
    putchar('\n');
  }
  ingot_conversation_destroy(chat);
  ingot_llm_destroy(llm);
  return 0;
}
