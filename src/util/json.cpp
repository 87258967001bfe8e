#include "xmutest/util/json.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "xmutest/util/error.h"
#include "xmutest/util/files.h"

namespace xmutest {
namespace {

/// Builds a value from SAX events. The library's builder has no depth limit, and takes quadratic time on an object with
/// many keys, such as a dataset keyed by id.
class SaxBuilder final : public Json::json_sax_t {
 public:
  SaxBuilder(Json& root, const std::string& source_name) : root_(root), source_name_(source_name) {}

  bool null() override { return add_value(nullptr); }
  bool boolean(bool value) override { return add_value(value); }
  bool number_integer(number_integer_t value) override { return add_value(value); }
  bool number_unsigned(number_unsigned_t value) override { return add_value(value); }
  /// An integer that overflows 64 bits is assumed to be an id, and is stored as a string.
  bool number_float(number_float_t value, const string_t& text) override {
    return text.find_first_of(".eE") == std::string::npos ? add_value(text) : add_value(value);
  }
  bool string(string_t& value) override { return add_value(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return push_container(); }
  bool start_array(size_t /*size*/) override { return push_container(); }

  bool key(string_t& name) override {
    stack_.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_array() override { return add_value(pop_container().values); }

  bool end_object() override {
    Container container = pop_container();
    Json::object_t object;
    object.reserve(container.keys.size());
    for (size_t i = 0; Json& value : container.values)
      object.emplace_back(std::move(container.keys[i++]), std::move(value));
    return add_value(std::move(object));
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    throw UserError("{}: not valid JSON: {}.", source_name_, quote(message.substr(message.find(' ') + 1)));
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool add_value(Json value) {
    (stack_.empty() ? root_ : stack_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  bool push_container() {
    if (stack_.size() == kMaxNestingDepth) {
      throw UserError("{}: the JSON is nested more than {} deep, which is the limit.", source_name_, kMaxNestingDepth);
    }
    stack_.emplace_back();
    return true;
  }

  Container pop_container() {
    Container container = std::move(stack_.back());
    stack_.pop_back();
    return container;
  }

  Json& root_;
  const std::string& source_name_;
  std::vector<Container> stack_;
};

}  // namespace

Json parse_json(std::string_view text, const std::string& source_name) {
  Json value;
  SaxBuilder builder(value, source_name);
  Json::sax_parse(text, &builder);
  return value;
}

Json parse_json_object(std::string_view text, const std::string& source_name) {
  Json value = parse_json(text, source_name);
  if (value.is_object()) return value;
  throw UserError("{}: expected a JSON object, {{...}}, but found JSON of type {}.", source_name, value.type_name());
}

std::string format_scalar(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

Json read_json_object(const std::filesystem::path& path) {
  return parse_json_object(read_file(path), path.string());
}

void write_json(const std::filesystem::path& path, const Json& value) {
  write_file(path, value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace xmutest
