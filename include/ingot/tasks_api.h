/* What the headers of libingot_tasks share. They follow the rules at the top of ingot.h. */
#ifndef INGOT_TASKS_API_H_
#define INGOT_TASKS_API_H_

#include "ingot/ingot.h"

#if defined(_WIN32) && defined(INGOT_TASKS_EXPORTS)
#define INGOT_TASKS_API __declspec(dllexport)
#else
#define INGOT_TASKS_API INGOT_API
#endif

#endif /* INGOT_TASKS_API_H_ */
