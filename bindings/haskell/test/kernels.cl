#define I get_global_id(0)

typedef struct { float position; int charge; float mass; } particle;

kernel void add(global int *x, int amount) { x[I] += amount; }
kernel void sum(global const int *x, global const int *y, global int *z) { z[I] = x[I] + y[I]; }
kernel void add_at(global int *parent, int offset, int amount) { parent[offset + I] += amount; }
kernel void peek(global int *x, global int *y) { y[I] = x ? x[I] : -1; }

kernel void split(global const int *x, global float *halves, int bias, global uchar *low, global long *wide) {
    halves[I] = x[I] / 2.0f;
    low[I] = x[I] + bias;
    wide[I] = (long)x[I] << 32;
}

kernel void scalars(char a, uchar b, short c, ushort d, int e, uint f, long g, ulong h, float i, double j,
                    global double *out) {
    double all[] = {a, b, c, d, e, f, g, h, i, j};
    out[I] = all[I];
}

kernel void lanes(int2 a, int3 b, int4 c, int8 d, int16 e, global int3 *out) {
    out[I] = (int3)(a.y + b.z, c.w + d.s6, e.sd) + (int)I;
}

kernel void widen(global const half *x, global float *y) { y[I] = vload_half(I, x); }

kernel void push(global particle *all, particle by) {
    all[I].position += by.position;
    all[I].charge *= by.charge;
}

kernel void transpose(int rows, int columns, global const int *cells, global int *out) {
    out[I % columns * rows + I / columns] = cells[I];
}

__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void mirror(constant int *x, local int *shared, global int *y) {
    shared[get_local_id(0)] = x[I];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[I] = shared[3 - get_local_id(0)];
}

kernel void ids(global int *out) {
    int at = 0;
    for (int d = 2; d >= 0; d--)
        at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
    out[at] = get_global_id(0) + 10 * get_global_id(1) + 100 * get_global_id(2) + 1000 * get_local_size(0);
}

kernel void sample(read_only image2d_t from, sampler_t how, global const float2 *at, global float *out) {
    out[I] = read_imagef(from, how, at[I]).x;
}

kernel void invert(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(I, get_global_id(1));
    write_imagef(to, at, 1 - read_imagef(from, at));
}

kernel void dawdle(global int *x, int rounds) {
    volatile int count = 0;
    while (count < rounds)
        count++;
    x[0] = count;
}

kernel void report(global const int *x, int at) { printf("saw %d\n", x[at]); }

kernel void increment(global const uchar *x, global uchar *y) { y[I] = x[I] + 1; }
kernel void times(global float2 *z, float2 w) { z[I] = z[I].x * w + z[I].y * (float2)(-w.y, w.x); }

kernel void corners(read_only image3d_t solid, sampler_t how, read_only image2d_t flat, global float *out) {
    *out = read_imagef(solid, how, (int4)0).x + read_imagef(flat, how, (int2)0).x;
}

kernel void tally(global const uchar *x, int rounds, global int *total) {
    volatile int count = 0;
    while (count < rounds)
        count++;
    *total += x[0];
}

kernel void tile(global const int *x, long count, global int *y) { y[I] = x[I % count]; }
