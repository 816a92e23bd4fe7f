#include "ingot/ingot.h"

static_assert(__cplusplus == 201103, "Ingot::c must leave the standard alone");

int main() { return ingot_type_size(INGOT_FLOAT32) == 4 ? 0 : 1; }
