/* Outside events that complete late. Work behind one stands still while later work runs, so a missing
 * dependency shows as wrong bytes. Each gate is opened by a thread of its own, because its owner may be
 * waiting for the work behind it. */
#include "tests/model/model.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_DELAY_US = 3000, LONGEST_BOLT_NS = 200000000, NS_PER_SECOND = 1000000000 };

static void *gate_run(void *argument) {
    struct gate *gate = argument;
    /* A driver may stall the owner until the device is idle, so the bolt cannot hold for ever. */
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += LONGEST_BOLT_NS;
    deadline.tv_sec += deadline.tv_nsec / NS_PER_SECOND;
    deadline.tv_nsec %= NS_PER_SECOND;
    while (sem_timedwait(&gate->unbolted, &deadline) != 0 && errno == EINTR)
        continue;
    usleep(gate->delay_us);
    atomic_store_explicit(&gate->is_open, true, memory_order_relaxed);
    clSetUserEventStatus(gate->event, CL_COMPLETE);
    return NULL;
}

static void gate_end(struct gate *gate) {
    if (!gate->event)
        return;
    pthread_join(gate->opener, NULL);
    sem_destroy(&gate->unbolted);
    clReleaseEvent(gate->event);
    gate->event = NULL;
}

struct gate *gate_close(struct world *world) {
    struct estate *estate = world->here;
    struct gate *gate = &estate->gates[estate->gates_made++ % GATES];
    gate_end(gate);
    *gate = (struct gate){.event = clCreateUserEvent(estate->site->info.context, NULL),
                          .delay_us = (uint32_t)up_to(world, LONGEST_DELAY_US)};
    sem_init(&gate->unbolted, 0, 0);
    if (!gate->event || pthread_create(&gate->opener, NULL, gate_run, gate) != 0)
        mismatch(&world->place, "cannot make a gate");
    return gate;
}

void gate_unbolt(struct gate *gate) {
    sem_post(&gate->unbolted);
}

struct gate *any_gate(struct world *world) {
    struct gate *gate = &world->here->gates[up_to(world, GATES - 1)];
    if (!gate->event || one_in(world, 2))
        gate_unbolt(gate = gate_close(world));
    return gate;
}

void gates_end(struct estate *estate) {
    for (int index = 0; index < GATES; index++)
        gate_end(&estate->gates[index]);
}
