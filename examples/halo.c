/* Heat diffusion on a periodic grid, split into bands of rows among MPI ranks. A band lies between two ghost
 * rows, which are copies of its neighbours' edges. Each launch says which rows it reads and writes, so the
 * edges travel straight out of the grid and into it while the interior kernel runs. Staging regions are the
 * MPI buffers, and no event appears. Rank 0 repeats the run alone, and the results must be identical. */
#include "examples/must.h"

#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 512, HEIGHT = 510, CELLS = WIDTH * HEIGHT, STEPS = 60 };
enum { TOP, BOTTOM, SIDES };

static const char source[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "kernel void diffuse(global const float *now, global float *next, long start) {\n"
    "    size_t x = get_global_id(0), width = get_global_size(0);\n"
    "    size_t row = start + get_global_id(1) * width;\n"
    "    float beside = now[row + (x + 1) % width] + now[row + (x + width - 1) % width];\n"
    "    next[row + x] = 0.2f * (now[row + x] + now[row - width + x] + now[row + width + x] + beside);\n"
    "}\n";

struct solver {
    clpool_pool *pool;
    clpool_kernel *diffuse;
};

struct message {
    clpool_staging *region;
    void *address;
};

struct side {
    int neighbour;
    uint64_t edge_row;  /* This is our outermost row. */
    uint64_t ghost_row; /* This one, beyond it, is the neighbour's. */
    struct message outgoing;
    struct message incoming;
};

/* The grid at two times. Rows 1 to `rows` are ours. */
struct band {
    MPI_Comm ranks;
    uint64_t rows;
    clpool_buffer *now;
    clpool_buffer *next;
    struct side sides[SIDES];
};

/* ---- Setting up ---- */

static int first_row_of(int rank, int rank_count) {
    return HEIGHT * rank / rank_count;
}

static float *allocate_grid(void) {
    float *grid = calloc(CELLS, sizeof *grid);
    if (!grid)
        errx(1, "no memory for the grid");
    return grid;
}

/* Uneven everywhere, so that any wrong or stale edge changes the result. */
static float *initial_grid(void) {
    float *grid = allocate_grid();
    for (uint32_t cell = 0; cell < CELLS; cell++)
        grid[cell] = (float)(cell * cell * 2654435761U >> 22);
    return grid;
}

static clpool_buffer *acquire_rows(clpool_pool *pool, uint64_t rows) {
    clpool_error error;
    clpool_buffer *buffer;
    must(clpool_buffer_acquire(pool, CLPOOL_FLOAT, rows * WIDTH, 0, CLPOOL_HERE, &buffer, &error), &error);
    return buffer;
}

/* Uploads the band and its ghost rows, which may lie across the grid's periodic border. */
static void upload_band(const struct band *band, const float *grid, int first_row) {
    clpool_error error;
    for (uint64_t row = 0; row < band->rows + 2; row++) {
        const float *start = grid + ((uint64_t)first_row + row + HEIGHT - 1) % HEIGHT * WIDTH;
        const clpool_host *host = CLPOOL_HOST(.data = start, .count = WIDTH);
        must(clpool_upload(band->now, row * WIDTH, host, NULL, NULL, &error), &error);
    }
}

static struct message acquire_message(clpool_pool *pool) {
    clpool_error error;
    struct message message;
    must(clpool_staging_acquire(pool, CLPOOL_FLOAT, WIDTH, 0, CLPOOL_HERE, &message.region, &message.address,
                                &error),
         &error);
    return message;
}

static struct side side_open(clpool_pool *pool, int neighbour, uint64_t edge_row, uint64_t ghost_row) {
    return (struct side){.neighbour = neighbour,
                         .edge_row = edge_row,
                         .ghost_row = ghost_row,
                         .outgoing = acquire_message(pool),
                         .incoming = acquire_message(pool)};
}

static struct band band_open(clpool_pool *pool, MPI_Comm ranks, const float *grid) {
    int rank;
    int rank_count;
    MPI_Comm_rank(ranks, &rank);
    MPI_Comm_size(ranks, &rank_count);
    if (rank_count > HEIGHT / 2)
        errx(2, "%d ranks are too many for %d rows: each needs two", rank_count, HEIGHT);
    int first_row = first_row_of(rank, rank_count);
    int end_row = first_row_of(rank + 1, rank_count);
    struct band band = {.ranks = ranks, .rows = (uint64_t)(end_row - first_row)};
    band.now = acquire_rows(pool, band.rows + 2);
    band.next = acquire_rows(pool, band.rows + 2);
    band.sides[TOP] = side_open(pool, (rank + rank_count - 1) % rank_count, 1, 0);
    band.sides[BOTTOM] = side_open(pool, (rank + 1) % rank_count, band.rows, band.rows + 1);
    upload_band(&band, grid, first_row);
    return band;
}

static void band_close(const struct band *band) {
    clpool_release(band->now);
    clpool_release(band->next);
    for (const struct side *side = band->sides; side < band->sides + SIDES; side++) {
        clpool_release(side->outgoing.region);
        clpool_release(side->incoming.region);
    }
}

/* ---- One step ---- */

/* Computes `rows` rows of the next grid from these and the two beside them. */
static void submit_rows(const struct solver *solver, const struct band *band, uint64_t first, uint64_t rows) {
    clpool_error error;
    clpool_buffer *written;
    must(clpool_buffer_view(band->next, first * WIDTH, 0, rows * WIDTH, CLPOOL_HERE, &written, &error),
         &error);
    const clpool_footprint *stencil =
        CLPOOL_FOOTPRINT(.read_offset = (first - 1) * WIDTH, .read_count = (rows + 2) * WIDTH);
    clpool_arg args[] = {
        {.kind = CLPOOL_ARG_PARENT, .handle = band->now, .flags = CLPOOL_RANGED, .data = stencil},
        {.kind = CLPOOL_ARG_PARENT, .handle = written, .flags = CLPOOL_RANGED},
        {.kind = CLPOOL_ARG_OFFSET, .handle = written},
    };
    const clpool_range *range = CLPOOL_RANGE(.dimensions = 2, .global = {WIDTH, rows});
    must(clpool_launch(solver->diffuse, range, CLPOOL_ARRAY(args), NULL, NULL, &error), &error);
    clpool_release(written);
}

static void submit_edge(const struct solver *solver, const struct band *band, const struct side *side) {
    clpool_error error;
    submit_rows(solver, band, side->edge_row, 1);
    const clpool_host *outgoing = CLPOOL_HOST(.staging = side->outgoing.region, .count = WIDTH);
    must(clpool_download(outgoing, band->next, side->edge_row * WIDTH, NULL, NULL, &error), &error);
}

/* Sends the edge of one side and receives the ghost of the other. Neither wait is for the interior kernel. */
static void shift_edges(const struct band *band, int direction) {
    clpool_error error;
    const struct side *to = &band->sides[direction];
    const struct side *from = &band->sides[direction == TOP ? BOTTOM : TOP];
    must(clpool_staging_wait(to->outgoing.region, CLPOOL_READ, CLPOOL_FOREVER, &error), &error);
    must(clpool_staging_wait(from->incoming.region, CLPOOL_WRITE, CLPOOL_FOREVER, &error), &error);
    MPI_Status status;
    MPI_Sendrecv(to->outgoing.address, WIDTH, MPI_FLOAT, to->neighbour, direction, from->incoming.address,
                 WIDTH, MPI_FLOAT, from->neighbour, direction, band->ranks, &status);
    const clpool_host *incoming = CLPOOL_HOST(.staging = from->incoming.region, .count = WIDTH);
    must(clpool_upload(band->next, from->ghost_row * WIDTH, incoming, NULL, NULL, &error), &error);
}

/* The edges go first, so that they do not find the device filled by the interior. */
static void step(const struct solver *solver, struct band *band) {
    submit_edge(solver, band, &band->sides[TOP]);
    submit_edge(solver, band, &band->sides[BOTTOM]);
    submit_rows(solver, band, 2, band->rows - 2);
    shift_edges(band, TOP);
    shift_edges(band, BOTTOM);
    clpool_buffer *previous = band->now;
    band->now = band->next;
    band->next = previous;
}

/* ---- The whole run ---- */

/* Returns the whole grid, on every rank. */
static float *simulate(const struct solver *solver, MPI_Comm ranks) {
    clpool_error error;
    float *grid = initial_grid();
    struct band band = band_open(solver->pool, ranks, grid);
    for (int i = 0; i < STEPS; i++)
        step(solver, &band);

    int rank;
    int rank_count;
    MPI_Comm_rank(ranks, &rank);
    MPI_Comm_size(ranks, &rank_count);
    float *own_rows = grid + (size_t)first_row_of(rank, rank_count) * WIDTH;
    const clpool_host *host = CLPOOL_HOST(.data = own_rows, .count = band.rows * WIDTH);
    must(clpool_download(host, band.now, WIDTH, NULL, NULL, &error), &error);
    must(clpool_pool_finish(solver->pool, CLPOOL_FOREVER, &error), &error);
    band_close(&band);
    for (int owner = 0; owner < rank_count; owner++) {
        int first_row = first_row_of(owner, rank_count);
        int rows = first_row_of(owner + 1, rank_count) - first_row;
        MPI_Bcast(grid + (size_t)first_row * WIDTH, rows * WIDTH, MPI_FLOAT, owner, ranks);
    }
    return grid;
}

static uint64_t checksum_of(const float *grid) {
    uint64_t checksum = 0;
    for (size_t cell = 0; cell < CELLS; cell++) {
        uint32_t bits;
        memcpy(&bits, &grid[cell], sizeof bits);
        checksum = checksum * 1000003 + bits;
    }
    return checksum;
}

static void check_against_one_rank(const struct solver *solver, const float *grid) {
    float *alone = simulate(solver, MPI_COMM_SELF);
    float *initial = initial_grid();
    double heat_before = 0;
    double heat_after = 0;
    for (int cell = 0; cell < CELLS; cell++) {
        if (grid[cell] != alone[cell])
            errx(1, "row %d, column %d is %.9g, but %.9g on one rank", cell / WIDTH, cell % WIDTH, grid[cell],
                 alone[cell]);
        heat_before += initial[cell];
        heat_after += grid[cell];
    }
    if (heat_after < heat_before * 0.9999 || heat_after > heat_before * 1.0001)
        errx(1, "the total heat went from %g to %g", heat_before, heat_after);
    free(alone);
    free(initial);
}

int main(int argc, char **argv) {
    int threading; /* clpool's threads make no MPI call */
    int rank;
    int rank_count;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);

    clpool_error error;
    struct solver solver;
    const clpool_source *program = CLPOOL_SOURCE(.text = source);
    must(clpool_pool_open(NULL, &solver.pool, &error), &error);
    must(clpool_kernel_build(solver.pool, program, "diffuse", CLPOOL_HERE, &solver.diffuse, &error), &error);

    float *grid = simulate(&solver, MPI_COMM_WORLD);
    if (rank == 0) {
        check_against_one_rank(&solver, grid);
        printf("ranks %d, steps %d: equal to the one-rank run, checksum %016" PRIx64 "\n", rank_count, STEPS,
               checksum_of(grid));
    }
    free(grid);

    clpool_release(solver.diffuse);
    must(clpool_pool_close(solver.pool, &error), &error);
    clpool_release(solver.pool);
    must(clpool_leak_check(NULL, 0, NULL, &error), &error);
    MPI_Finalize();
    return 0;
}
