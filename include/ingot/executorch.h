/* Ingot as a delegate of ExecuTorch's runtime, in libingot_executorch. See docs/executorch.md. */
#ifndef INGOT_EXECUTORCH_H_
#define INGOT_EXECUTORCH_H_

#include "ingot/ingot.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Makes IngotBackend known to ExecuTorch. The options are a runtime's, and hold for the methods
 * that are loaded from now on. */
INGOT_API ingot_status ingot_executorch_register(const ingot_option* options);

#ifdef __cplusplus
}
#endif

#endif /* INGOT_EXECUTORCH_H_ */
