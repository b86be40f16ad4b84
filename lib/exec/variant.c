#include "lib/exec/variant.h"

#include "lib/exec/state.h"

static bool has_offset(const struct work_size *size) {
    return size->offset[0] || size->offset[1] || size->offset[2];
}

/* The dimensions that a launch does not use count as 1. */
static bool are_equal(const size_t one[3], const size_t other[3]) {
    return one[0] == other[0] && larger(1, one[1]) == larger(1, other[1]) &&
           larger(1, one[2]) == larger(1, other[2]);
}

static bool are_alike(const struct work_size *one, const struct work_size *other) {
    return are_equal(one->global, other->global) && are_equal(one->local, other->local) &&
           has_offset(one) == has_offset(other);
}

/* A group size that is left to the driver could be any. */
static bool may_share_group_size(const struct work_size *one, const struct work_size *other) {
    return !one->local[0] || !other->local[0] || are_equal(one->local, other->local);
}

static bool covers(const struct work_size *known, const struct work_size *size) {
    return size->local[0] ? are_equal(known->local, size->local) && known->global[0] >= size->global[0] &&
                                known->global[1] >= size->global[1] && known->global[2] >= size->global[2]
                          : are_alike(known, size);
}

static bool is_known(const struct variants *variants, const struct work_size *size) {
    for (size_t i = 0; i < KNOWN_VARIANTS; i++)
        if (covers(&variants->known[i], size))
            return true;
    return false;
}

/* Variants with and without an offset displace each other for ever. */
static bool is_novel(const struct variants *variants, const struct work_size *size) {
    return variants->has_used_offset[!has_offset(size)] || !is_known(variants, size);
}

/* Work behind an outside event is left out, since it must hold up nothing unrelated. */
static const struct node *last_rival_on(const struct stream *stream, const struct node *node) {
    const struct launch *launch = &node->command->launch;
    const struct node *last = NULL;
    for (const struct node *other = stream->unfinished; other && !timepoint_is_gated(node_timepoint(other));
         other = other->next) {
        const struct launch *earlier = &other->command->launch;
        if (other->command->kind == COMMAND_KERNEL && earlier->kernel == launch->kernel &&
            (node->is_novel || other->is_novel) && !are_alike(&earlier->size, &launch->size) &&
            may_share_group_size(&earlier->size, &launch->size))
            last = other;
    }
    return last;
}

bool variant_prepare(struct engine *engine, struct node *node) {
    ASSERT_HELD(RANK_ENGINE);
    const struct launch *launch = &node->command->launch;
    const struct variants *variants = &launch->kernel->variants;
    node->is_novel = is_novel(variants, &launch->size);
    if ((!node->is_novel && !variants->novel_count) ||
        (variants->count == variants->alike_count && are_alike(&variants->latest, &launch->size)))
        return true;
    LIST_EACH(link, &engine->streams.busy) {
        const struct node *rival = last_rival_on(STREAM_IN(link, in_use), node);
        if (rival && !dependencies_add(&node->dependencies, engine->parts.scratch, node_timepoint(rival),
                                       WAIT_ON_DEVICE))
            return false;
    }
    return true;
}

void variant_record(const struct node *node) {
    const struct launch *launch = &node->command->launch;
    struct variants *variants = &launch->kernel->variants;
    if (!are_alike(&variants->latest, &launch->size)) {
        variants->latest = launch->size;
        variants->alike_count = 0;
    }
    variants->has_used_offset[has_offset(&launch->size)] = true;
    variants->count++;
    variants->alike_count++;
    variants->novel_count += node->is_novel;
}

void variant_forget(const struct node *node) {
    const struct launch *launch = &node->command->launch;
    struct variants *variants = &launch->kernel->variants;
    ASSERT(variants->count > 0 && variants->novel_count >= node->is_novel);
    variants->count--;
    variants->alike_count -= variants->alike_count && are_alike(&variants->latest, &launch->size);
    variants->novel_count -= node->is_novel;
    if (node->is_novel && !is_known(variants, &launch->size))
        variants->known[variants->learnt++ % KNOWN_VARIANTS] = launch->size;
}
