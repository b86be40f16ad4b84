/* Tests that leak on purpose. tools/dev/test-cpp.sh requires that those called `leaks...` fail with their
 * reports, and no others. */
#include <clpool_gtest.hpp>

namespace {

class scoped : public testing::Test {
    clpool::leak_check no_leaks; /* Being first, it is destroyed last. */

  protected:
    clpool::pool pool;
};

TEST_F(scoped, leaks_a_buffer) {
    EXPECT_NE(clpool::buffer<float>(pool, 16, "forgotten buffer").detach(), nullptr);
}

TEST_F(scoped, is_not_blamed_for_an_earlier_test) {
    EXPECT_EQ(clpool::buffer<float>(pool, 16).size(), 16U);
}

class every : public testing::Test {
  protected:
    static void SetUpTestSuite() {
        shared.emplace();
    }
    static void TearDownTestSuite() {
        shared.reset();
    }

    static inline std::optional<clpool::pool> shared;
    clpool::buffer<int> member{*shared, 4};
};

TEST_F(every, leaks_a_c_handle) {
    clpool_buffer *view = nullptr;
    EXPECT_EQ(clpool_buffer_view(member.get(), 0, 0, 1, "forgotten view", &view, nullptr), CLPOOL_OK);
}

TEST_F(every, is_not_blamed_for_its_fixture_or_suite) {
    EXPECT_EQ(member.size(), 4U);
}

} // namespace

/* The listener would hide a scoped check that finds nothing, so it is there only when asked for. */
int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    if (argc > 1)
        clpool::check_leaks_in_every_test();
    return RUN_ALL_TESTS();
}
