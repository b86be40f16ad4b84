/* Fails GoogleTest tests that leak clpool handles or tokens. The failure's message is the leak report.
 * SPDX-License-Identifier: MIT
 *
 * Only what the test itself made counts, so one leak fails one test, and a pool from SetUpTestSuite is no leak.
 */
#ifndef CLPOOL_GTEST_HPP
#define CLPOOL_GTEST_HPP

#include "clpool.hpp"

#include <gtest/gtest.h>
#include <optional>

namespace clpool {

/* Fails the running test if anything made during this object's life outlives it. Declare it first in a test, or as
 * the first member of a fixture. */
class leak_check {
  public:
    explicit leak_check(const char *file = __builtin_FILE(), int line = __builtin_LINE()) : file_(file), line_(line) {}
    leak_check(const leak_check &) = delete;
    leak_check &operator=(const leak_check &) = delete;

    ~leak_check() {
        try {
            if (std::string report = leak_report(since_); !report.empty())
                ADD_FAILURE_AT(file_, line_) << "clpool leak check failed:\n" << report;
        } catch (const error &refusal) {
            ADD_FAILURE_AT(file_, line_) << "clpool cannot check for leaks: " << refusal.what();
        }
    }

  private:
    const char *file_;
    int line_;
    uint64_t since_ = clpool_leak_checkpoint();
};

/* Puts a leak_check around every test, fixture included. Call it once before RUN_ALL_TESTS; with gtest_main:
 *
 *     static const bool checks_leaks = clpool::check_leaks_in_every_test();
 */
inline bool check_leaks_in_every_test() {
    class listener : public testing::EmptyTestEventListener {
        void OnTestStart(const testing::TestInfo &test) override { check_.emplace(test.file(), test.line()); }
        void OnTestEnd(const testing::TestInfo &) override { check_.reset(); }

        std::optional<leak_check> check_;
    };
    testing::UnitTest::GetInstance()->listeners().Append(new listener);
    return true;
}

} // namespace clpool

#endif
