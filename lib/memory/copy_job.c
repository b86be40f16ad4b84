#include "lib/memory/copy_job.h"

static void copy_box(const struct copy_job *job, uint64_t begin, uint64_t end) {
    struct box box = job->box;
    if (box_is_packed(box, job->to_pitches) && box_is_packed(box, job->from_pitches)) {
        line_copy(job->style, job->to + begin, job->from + begin, end - begin);
        return;
    }
    for (uint64_t at = begin, bytes; at < end; at += bytes) {
        uint64_t row = at / box.width;
        uint64_t column = at % box.width;
        bytes = smaller(box.width - column, end - at);
        line_copy(job->style, job->to + box_row_offset(box, job->to_pitches, row) + column,
                  job->from + box_row_offset(box, job->from_pitches, row) + column, bytes);
    }
}

static void copy_listed_rows(const struct copy_job *job, uint64_t begin, uint64_t end) {
    const struct row_list *list = job->list;
    ASSERT(!job->to != !job->from);
    for (uint64_t at = begin, column; at < end; at += list->stride - column) {
        column = (job->list_offset + at) % list->stride;
        if (column >= list->row_bytes)
            continue;
        char *listed = list->rows[(job->list_offset + at) / list->stride] + column;
        line_copy(job->style, job->to ? job->to + at : listed, job->to ? listed : job->from + at,
                  smaller(list->row_bytes - column, end - at));
    }
}

void copy_job_run_part(const struct copy_job *job, uint64_t begin, uint64_t end) {
    ASSERT(begin <= end && end <= box_bytes(job->box));
    if (RARELY(job->list))
        copy_listed_rows(job, begin, end);
    else
        copy_box(job, begin, end);
    line_copy_fence(job->style);
}

void copy_job_run(struct copy_job *job) {
    copy_job_run_part(job, 0, box_bytes(job->box));
    atomic_store_explicit(&job->remaining, 0, memory_order_release);
}
