#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace xmutest {

/// An unpickled value. Calls are recorded, never executed.
struct PickleValue {
  enum class Type : uint8_t { none, number, text, sequence, dictionary, global, call, persistent };

  Type type = Type::none;
  int64_t number = 0;
  /// A string, or a global's "module.name".
  std::string text;
  /// A sequence's items, a dictionary's alternating keys and values, a call's function and argument tuple, or a
  /// persistent id.
  std::vector<const PickleValue*> items;

  /// Returns `items[index]`. Throws CorruptFileError if `index` is out of range or the item's type is not
  /// `expected_type`.
  [[nodiscard]] const PickleValue& get_item(size_t index, Type expected_type) const;
};

/// Parses the pickles that `torch.save` writes for a state dict. Throws CorruptFileError for any other input.
class Unpickler {
 public:
  explicit Unpickler(std::string_view bytes) : bytes_(bytes) {}

  /// Parses the next pickle. The result is valid for the lifetime of this object.
  const PickleValue& load();
  [[nodiscard]] size_t position() const { return position_; }

 private:
  void execute_opcode(char opcode);
  std::string_view read_bytes(uint64_t byte_count);
  uint64_t read_unsigned(size_t byte_count);
  std::string read_line();
  PickleValue& push(PickleValue::Type type);
  PickleValue& top();
  std::vector<const PickleValue*> pop(size_t item_count);
  std::vector<const PickleValue*> pop_to_mark();
  void push_global(const std::string& module, const std::string& name);
  void push_container(PickleValue::Type type, std::vector<const PickleValue*> items);
  void push_call();
  void extend_container(PickleValue::Type type, const std::vector<const PickleValue*>& items);
  void put_memo(uint64_t key);
  void push_memo(uint64_t key);

  std::string_view bytes_;
  size_t position_ = 0;
  std::deque<PickleValue> values_;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> mark_stack_;
  std::vector<PickleValue*> memo_;
};

}  // namespace xmutest
