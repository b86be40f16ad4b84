/* All that a file of API tests needs. */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include <string.h>

#include "clpool.h"
#include "tests/support/box.h"
#include "tests/support/data.h"
#include "tests/support/expect.h"
#include "tests/support/flight.h"
#include "tests/support/kernels.h"
#include "tests/support/pools.h"
#include "tests/support/process.h"
#include "tests/support/runner.h"
#include "tests/support/scope.h"

#endif
