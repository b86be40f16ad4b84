#include "tests/support/outside.h"

#include "tests/support/data.h"
#include "tests/support/scope.h"

cl_mem memory_with(cl_context context, uint32_t *data) {
    cl_int code = CL_SUCCESS;
    cl_mem memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, WORD_BYTES, data, &code);
    CL_OK(code);
    return memory;
}

clpool_buffer *adopt(clpool_pool *pool, cl_mem memory, clpool_type type, cl_event ready) {
    clpool_buffer *buffer = NULL;
    OK(clpool_buffer_adopt(pool, memory, type, ready, NULL, &buffer, ERR));
    return keep(buffer);
}

clpool_loan *lend(clpool_pool *pool, clpool_buffer *buffer, cl_command_queue *queue) {
    clpool_loan_item items[] = {{.handle = buffer}};
    clpool_loan *loan = NULL;
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), queue, 0, NULL, &loan, ERR));
    return keep(loan);
}
