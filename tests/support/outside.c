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
