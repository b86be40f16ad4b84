/* Fuzzes sequences of calls with bad handles and descriptors. The input's first byte chooses the transfer
 * path, and the rest the calls and their arguments. */
#include "tests/fuzz/caller.h"

enum { MOST_CALLS = 200 };

static const struct call *draw_call(void) {
    return draw_below(2) ? &submitting_calls[draw_below(submitting_call_count)]
                         : &plain_calls[draw_below(plain_call_count)];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    if (bytes == 0)
        return 0;
    /* Else PoCL compiles a kernel anew for each group size. */
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);
    ledger_begin();
    calls_prepare(data[0] % (CLPOOL_TRANSFER_WRAPPED + 1U));
    input_begin(data + 1, bytes - 1);
    for (int made = 0; made < MOST_CALLS && !input_is_spent(); made++) {
        const struct call *call = draw_call();
        call_end(call->name, call->make());
    }
    ledger_end();
    rooms_free();
    return 0;
}
