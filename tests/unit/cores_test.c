#include "lib/base/cgroup.h"
#include "lib/base/cores.h"
#include "lib/base/process.h"
#include "tests/unit/support.h"

#include <sched.h>
#include <unistd.h>

#define UNLIMITED UINT64_MAX

struct host {
    const char *membership;
    const char *files[4][2];
    uint64_t limit;
};

static const struct host hosts[] = {
    /* Version 2. */
    {"0::/\n", {{"fs/cpu.max", "400000 100000\n"}}, 4},
    {"0::/a\n", {{"fs/a/cpu.max", "250000 100000\n"}}, 2},
    {"0::/a", {{"fs/a/cpu.max", "150000 50000"}}, 3},
    {"0::/a\n", {{"fs/a/cpu.max", "50000 100000\n"}}, 0},
    {"0::/a\n", {{"fs/a/cpu.max", "max 100000\n"}}, UNLIMITED},
    {"0::/a:b c.scope\n", {{"fs/a:b c.scope/cpu.max", "200000 100000\n"}}, 2},
    /* The tightest ancestor counts, and no sibling or child does. */
    {"0::/a/b/c\n", {{"fs/a/b/c/cpu.max", "max 100000\n"}, {"fs/a/cpu.max", "300000 100000\n"}}, 3},
    {"0::/a/b\n", {{"fs/a/b/cpu.max", "800000 100000\n"}, {"fs/cpu.max", "200000 100000\n"}}, 2},
    {"0::/a/b\n", {{"fs/a/b/cpu.max", "200000 100000\n"}, {"fs/a/cpu.max", "800000 100000\n"}}, 2},
    {"0::/a/b\n",
     {{"fs/a/c/cpu.max", "100000 100000\n"}, {"fs/a/b/c/cpu.max", "100000 100000\n"}},
     UNLIMITED},
    /* A container's mount begins at its own group. */
    {"0::/docker/0123\n", {{"fs/cpu.max", "600000 100000\n"}}, 6},
    /* Version 1. */
    {"5:memory:/m\n4:cpu,cpuacct:/a\n",
     {{"fs/cpu/a/cpu.cfs_quota_us", "300000\n"}, {"fs/cpu/a/cpu.cfs_period_us", "100000\n"}},
     3},
    {"4:cpuacct,cpu:/a/b\n",
     {{"fs/cpu/a/b/cpu.cfs_quota_us", "-1\n"},
      {"fs/cpu/a/b/cpu.cfs_period_us", "100000\n"},
      {"fs/cpu/a/cpu.cfs_quota_us", "100000\n"},
      {"fs/cpu/a/cpu.cfs_period_us", "20000\n"}},
     5},
    {"4:cpuset:/a\n3:cpuacct:/a\n",
     {{"fs/cpu/a/cpu.cfs_quota_us", "300000\n"}, {"fs/cpu/a/cpu.cfs_period_us", "100000\n"}},
     UNLIMITED},
    /* Both versions at once. */
    {"4:cpu:/a\n0::/b\n",
     {{"fs/cpu/a/cpu.cfs_quota_us", "300000\n"},
      {"fs/cpu/a/cpu.cfs_period_us", "100000\n"},
      {"fs/b/cpu.max", "700000 100000\n"}},
     3},
    /* What is missing or makes no sense is no limit. */
    {NULL, {{"fs/cpu.max", "100000 100000\n"}}, UNLIMITED},
    {"", {{"fs/cpu.max", "100000 100000\n"}}, UNLIMITED},
    {"nonsense\n0:\n\n", {{"fs/cpu.max", "100000 100000\n"}}, UNLIMITED},
    {"0::/a\n", {{NULL}}, UNLIMITED},
    {"0::/a\n", {{"fs/a/cpu.max", ""}, {"fs/cpu.max", "100000 0\n"}}, UNLIMITED},
    {"4:cpu:/a\n", {{"fs/cpu/a/cpu.cfs_quota_us", "300000\n"}}, UNLIMITED},
};

static const struct host memory_hosts[] = {
    {"0::/a\n", {{"fs/a/memory.max", "8589934592\n"}}, 8589934592},
    {"0::/a/b\n", {{"fs/a/b/memory.max", "max\n"}, {"fs/a/memory.max", "4096\n"}}, 4096},
    {"0::/docker/0123\n", {{"fs/memory.max", "8192\n"}}, 8192},
    {"0::/a\n", {{"fs/a/memory.max", "max\n"}, {"fs/a/cpu.max", "100000 100000\n"}}, UNLIMITED},
    {"4:memory:/a/b\n1:cpu:/c\n",
     {{"fs/memory/a/b/memory.limit_in_bytes", "9223372036854771712\n"},
      {"fs/memory/a/memory.limit_in_bytes", "12288\n"},
      {"fs/memory/c/memory.limit_in_bytes", "4096\n"}},
     12288},
};

static struct cgroups lay_out(const struct host *host) {
    if (host->membership)
        write_text("cgroup", host->membership);
    for (int file = 0; file < COUNT_OF(host->files) && host->files[file][0]; file++)
        write_text(host->files[file][0], host->files[file][1]);
    return (struct cgroups){"cgroup", "fs"};
}

START_TEST(the_tightest_quota_counts) {
    ck_assert_uint_eq(cgroup_cores(lay_out(&hosts[_i])), hosts[_i].limit);
}
END_TEST

START_TEST(the_tightest_memory_limit_counts) {
    ck_assert_uint_eq(cgroup_memory(lay_out(&memory_hosts[_i])), memory_hosts[_i].limit);
}
END_TEST

START_TEST(host_memory_is_what_is_installed_or_the_limit_below_that) {
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t limit = cgroup_memory(OWN_CGROUPS);
    ck_assert_uint_eq(process_host_memory(), limit < installed ? limit : installed);
}
END_TEST

START_TEST(the_affinity_limits_the_usable_cores) {
    cpu_set_t allowed, one;
    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    ck_assert_uint_le(cores_usable(), (unsigned)CPU_COUNT(&allowed));
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ck_assert_uint_eq(cores_usable(), 1);
    ck_assert_int_eq(sched_setaffinity(0, sizeof allowed, &allowed), 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_tightest_quota_counts, 0, COUNT_OF(hosts));
    tcase_add_loop_test(tests, the_tightest_memory_limit_counts, 0, COUNT_OF(memory_hosts));
    tcase_add_test(tests, host_memory_is_what_is_installed_or_the_limit_below_that);
    tcase_add_test(tests, the_affinity_limits_the_usable_cores);
}
