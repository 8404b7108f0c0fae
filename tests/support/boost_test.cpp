// Boost.Test's implementation, compiled once, so that the tests need only Boost's headers.
#define BOOST_TEST_NO_MAIN
#include <boost/test/included/unit_test.hpp>
