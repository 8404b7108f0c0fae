#include "base/yaml.hpp"
#include "support/support.hpp"

namespace bh::host::test {
namespace {

std::string refusal(const std::string& text) {
  return error_of([&] { parse_yaml(text, "f.yaml"); });
}

Value scalar(const std::string& text) {
  return *parse_yaml("key: " + text, "dir/f.yaml").find("key");
}

} // namespace

BOOST_AUTO_TEST_SUITE(input)

BOOST_AUTO_TEST_CASE(ambiguous_yaml_is_refused_with_its_place) {
  BOOST_TEST(refusal("a: 1\nb: 2\na: 3") == "f.yaml:3:1: \"a\" is given twice, first on line 1.");
  BOOST_TEST(mentions(refusal("a:\n\tb: 1"), "f.yaml:2:1: this line is indented with a tab"));
  BOOST_TEST(mentions(refusal("a: 1\n---\nb: 2"), "f.yaml:3:1: a second YAML document"));
  BOOST_TEST(mentions(refusal("a: [1, 2\nb: 3"), "not valid YAML"));
  BOOST_TEST(mentions(refusal("{a: 1},"), "f.yaml:1:7: this is not valid YAML"));
  BOOST_TEST(mentions(refusal("```yaml\na: 1\n```"), "Remove the lines of backticks"));
}

BOOST_AUTO_TEST_CASE(bombs_and_cycles_are_refused) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 40; ++i) {
    const std::string earlier = "*a" + std::to_string(i - 1);
    bomb += "a" + std::to_string(i) + ": &a" + std::to_string(i) + " [";
    bomb.append(earlier).append(", ").append(earlier).append("]\n");
  }
  BOOST_TEST(mentions(refusal(bomb), "expands to more than"));
  BOOST_TEST(mentions(refusal("a: &a [*a]"), "contain themselves"));
  BOOST_TEST(
      mentions(refusal(std::string(5000, '[') + std::string(5000, ']')), "nested too deeply"));
}

BOOST_AUTO_TEST_CASE(merge_keys_fill_in_what_is_not_given) {
  const Value file = parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}", "f.yaml");
  BOOST_TEST(file.find("b")->find("x")->text == "3");
  BOOST_TEST(file.find("b")->find("y")->text == "2");
  BOOST_TEST(file.find("a")->find("x")->text == "1");
}

BOOST_AUTO_TEST_CASE(encodings_and_line_ends_do_not_matter) {
  const std::string utf16("\xFF\xFEk\0:\0 \0007\0\r\0\n\0", 14);
  for (const std::string& text :
       {std::string("\xEF\xBB\xBFk: 7\r\n"), std::string("j: 1\rk: 7\r"), utf16}) {
    BOOST_TEST(parse_yaml(text, "f.yaml").find("k")->as_integer(0, 9) == 7);
  }
}

BOOST_AUTO_TEST_CASE(numbers_are_read_strictly) {
  BOOST_TEST(scalar("1e-4").as_real(0, 1) == 1e-4);
  BOOST_TEST(scalar("\"128\"").as_integer(0, 999) == 128);
  BOOST_TEST(scalar("1e3").as_integer(0, 9999) == 1000);
  for (const auto& [text, message] :
       std::map<std::string, std::string>{{"010", "octal or decimal"},
                                          {"0,1", "Use a point"},
                                          {".nan", "not a number"},
                                          {"inf", "not a number"},
                                          {"1.5", "not a whole number"},
                                          {"-1", "the least is 0"},
                                          {"", "f.yaml:1:1: key: the value is missing"},
                                          {"[1]", "not a list"}}) {
    BOOST_TEST(mentions(error_of([&] { scalar(text).as_integer(0, 99); }), message));
  }
  BOOST_TEST(mentions(error_of([] { scalar("n").as_bool(); }), "neither true nor false"));
}

BOOST_AUTO_TEST_CASE(a_path_starts_at_its_file) {
  BOOST_TEST(scalar("../my data").as_path() == std::filesystem::absolute("my data"));
  if (const char* home = std::getenv("HOME")) {
    BOOST_TEST(scalar("~/my data").as_path() == std::filesystem::path(home) / "my data");
  }
}

BOOST_AUTO_TEST_CASE(suggestions_name_the_nearest_or_list_all) {
  BOOST_TEST(suggestion("bacth", {"batch", "amp"}) == " Did you mean \"batch\"?");
  BOOST_TEST(suggestion("zebra", {"batch", "amp"}) == " Choose from: batch, amp.");
}

BOOST_AUTO_TEST_SUITE_END()

} // namespace bh::host::test
